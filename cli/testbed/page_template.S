/* page.html, as a C string. */
    .section .rodata
    .globl report_page_template
    .hidden report_page_template
report_page_template:
    .incbin "cli/testbed/page.html"
    .byte 0

    .section .note.GNU-stack, "", @progbits
