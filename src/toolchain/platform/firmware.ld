/* The symbols are those that picolibc's start-up code reads. */

ENTRY(_start)

SECTIONS {
  .text : {
    KEEP(*(.text.init.enter))
    KEEP(*(.data.init.enter))
    *(.text .text.*)
  } > flash

  .rodata : {
    *(.rodata .rodata.* .srodata .srodata.* .data.rel.ro .data.rel.ro.* .got .got.* .ARM.extab*)
    . = ALIGN(8);
    __preinit_array_start = .;
    KEEP(*(.preinit_array))
    __preinit_array_end = .;
    __init_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    __init_array_end = .;
    __fini_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) .fini_array))
    __fini_array_end = .;
  } > flash

  .ARM.exidx : {
    __exidx_start = .;
    *(.ARM.exidx*)
    __exidx_end = .;
  } > flash

  /* QEMU loads data where it is used, so there is nothing to copy. */
  .data : {
    __data_start = .;
    *(.data .data.* .sdata .sdata.*)
  } > ram
  __data_source = __data_start;
  __data_size = 0;
  __global_pointer$ = __data_start;

  /* There is one thread, so the template is its storage too. */
  .tdata : ALIGN(8) {
    __tls_base = .;
    *(.tdata .tdata.*)
  } > ram
  .tbss : { *(.tbss .tbss.*) } > ram
  __arm32_tls_tcb_offset = MAX(8, MAX(ALIGNOF(.tdata), ALIGNOF(.tbss)));

  .bss : {
    __bss_start = .;
    . += SIZEOF(.tbss) + ALIGNOF(.tbss);
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(8);
    __heap_start = .;
  } > ram
  __bss_size = __heap_start - __bss_start;

  __stack = ORIGIN(ram) + LENGTH(ram);
  __heap_end = __stack - 1M;

  /DISCARD/ : { *(.eh_frame) }
}
