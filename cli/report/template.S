/* The parts of the page, as C strings. */
.macro embed name, file
    .globl \name
    .hidden \name
\name:
    .incbin "\file"
    .byte 0
.endm

    .section .rodata
    embed page_markup, "cli/report/page.html"
    embed page_style, "cli/report/page.css"
    embed page_script, "cli/report/page.js"

    .section .note.GNU-stack, "", @progbits
