#pragma once

/* From a site that is never redirected, as those in libc are. Gives a negative errno. */
static inline long own_syscall(long number, const long args[6])
{
    register long fourth __asm__("r10") = args[3], fifth __asm__("r8") = args[4], sixth __asm__("r9") = args[5];

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}
