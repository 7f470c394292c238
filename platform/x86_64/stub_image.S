/* Carries the stub's ELF file inside our own. */
    .section .rodata
    .globl stub_image, stub_image_size
stub_image:
    .incbin STUB_FILE
1:  .balign 8
stub_image_size:
    .quad 1b - stub_image

    .section .note.GNU-stack, "", @progbits
