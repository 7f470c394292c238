/* The parts of the page, as C strings. */
.macro embed name, file
    .globl \name
    .hidden \name
\name:
    .incbin "\file"
    .byte 0
.endm

    .section .rodata
    embed page_markup, "cli/testbed/page/page.html"
    embed page_style, "cli/testbed/page/page.css"
    embed page_script, "cli/testbed/page/page.js"

    .section .note.GNU-stack, "", @progbits
