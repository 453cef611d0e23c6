// The helper's executable travels inside the runtime, so it needs no file that could be swapped.
  .section .rodata.helper, "a"
  .globl cheriHelperStart, cheriHelperEnd
  .hidden cheriHelperStart, cheriHelperEnd
cheriHelperStart:
  .incbin HELPER_PROGRAM
cheriHelperEnd:

  .section .note.GNU-stack, "", @progbits
