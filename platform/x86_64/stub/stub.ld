/* One page, in one segment, so that the host's exec has the least to do. */
ENTRY(_start)
PHDRS {
    text PT_LOAD FILEHDR PHDRS FLAGS(5);
    stack PT_GNU_STACK FLAGS(6);
}
SECTIONS {
    . = ALIGN(SIZEOF_HEADERS, 64);
    .text : { *(.text*) *(.rodata*) } :text
    /DISCARD/ : { *(.note*) *(.eh_frame*) *(.comment) }
}
