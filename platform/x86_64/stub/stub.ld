/* One segment, so that the host's exec has the least to do. */
ENTRY(_start)
PHDRS {
    text PT_LOAD FILEHDR PHDRS FLAGS(5);
    stack PT_GNU_STACK FLAGS(6);
}
SECTIONS {
    . = ALIGN(SIZEOF_HEADERS, 64);
    /* The number is STUB_BYTES. Code that outgrows its room fails the link. */
    .text : { *(.entry) *(.text*) *(.rodata*) . = 16128; } :text =0xcccccccc
    /DISCARD/ : { *(.note*) *(.eh_frame*) *(.comment) *(.dyn*) *(.gnu.hash) *(.hash) }
    stub_end = ALIGN(4096);
}
