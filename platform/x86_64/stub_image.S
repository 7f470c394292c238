/* Carries the stub's ELF file inside our own. */
    .section .rodata
    .globl stub_image, stub_image_end
stub_image:
    .incbin STUB_FILE
stub_image_end:

    .section .note.GNU-stack, "", @progbits
