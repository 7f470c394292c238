/* The page that cmake/generated.cmake puts together, as a C string. */
    .section .rodata
    .globl page_markup
    .hidden page_markup
page_markup:
    .incbin "page.html"
    .byte 0

    .section .note.GNU-stack, "", @progbits
