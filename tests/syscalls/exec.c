/* execve and execveat: scripts, ELF files made here byte by byte, and what a new program finds on its stack. */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define SELF "/proc/self/exe"
#define PAGE 4096
#define MANY_SEGMENTS 70
#define WORDS(...) ((char *const[]){ __VA_ARGS__, NULL })

static char *const nothing[] = { NULL };

static void write_program(const char *name, const void *bytes, size_t size)
{
    int fd = OK(open(name, O_WRONLY | O_CREAT | O_TRUNC, 0755));
    assert_int_equal(write(fd, bytes, size), size);
    OK(close(fd));
}

static void write_script(const char *name, const char *text)
{
    write_program(name, text, strlen(text));
}

struct outcome {
    int status;
    char output[1024];
};

static struct outcome run_at(int dirfd, const char *name, char *const *argv, char *const *envp, int flags)
{
    struct outcome outcome = { 0 };
    int ends[2];

    OK(pipe2(ends, O_CLOEXEC));
    pid_t child = OK(fork());
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        syscall(SYS_execveat, dirfd, name, argv, envp, flags);
        _exit(errno);
    }
    close(ends[1]);
    for (size_t size = 0, count = 1; count > 0; size += count)
        count = OK(read(ends[0], outcome.output + size, sizeof(outcome.output) - 1 - size));
    close(ends[0]);
    outcome.status = wait_for(child);
    return outcome;
}

static void expect_output(const char *name, char *const *argv, const char *expected)
{
    struct outcome outcome = run_at(AT_FDCWD, name, argv, nothing, 0);
    assert_int_equal(outcome.status, 0);
    assert_string_equal(outcome.output, expected);
}

static void expect_exit(const char *name, int code)
{
    assert_int_equal(run_at(AT_FDCWD, name, WORDS("program"), nothing, 0).status, W_EXITCODE(code, 0));
}

static void a_name_that_is_no_program_gives_its_error(void **state)
{
    write_script("text", "echo no interpreter\n");
    write_script("plain", "#!/bin/sh\n");
    write_script("empty", "");
    OK(chmod("plain", 0644));
    OK(symlink("text", "link"));

    FAILS(ENOENT, execve("missing", WORDS("x"), nothing));
    FAILS(ENOENT, execve("", WORDS("x"), nothing));
    FAILS(ENOTDIR, execve("text/x", WORDS("x"), nothing));
    FAILS(EACCES, execve(".", WORDS("x"), nothing));
    FAILS(EACCES, execve("plain", WORDS("x"), nothing));
    FAILS(ENOEXEC, execve("text", WORDS("x"), nothing));
    FAILS(ENOEXEC, execve("empty", WORDS("x"), nothing));
    FAILS(ELOOP, syscall(SYS_execveat, AT_FDCWD, "link", WORDS("x"), nothing, AT_SYMLINK_NOFOLLOW));
    FAILS(EINVAL, syscall(SYS_execveat, AT_FDCWD, "text", WORDS("x"), nothing, 1));
    FAILS(EBADF, syscall(SYS_execveat, 999, "text", WORDS("x"), nothing, 0));
}

static void bad_or_oversized_vectors_leave_the_old_program_running(void **state)
{
    const size_t longest = 32 * PAGE;
    char *string = calloc(1, longest + 1), *many[101] = { NULL };

    FAILS(EFAULT, syscall(SYS_execve, "/bin/false", 8, nothing));
    FAILS(EFAULT, execve("/bin/false", WORDS("x"), WORDS((char *)8)));
    memset(string, 'x', longest);
    FAILS(E2BIG, execve("/bin/false", WORDS("x", string), nothing));
    for (int i = 0; i < 100; i++)
        many[i] = string + 1;
    FAILS(E2BIG, execve("/bin/false", many, nothing));
    assert_int_equal(run_at(AT_FDCWD, "/bin/true", WORDS("x", string + 1), nothing, 0).status, 0);
    free(string);
}

static void a_script_gets_one_argument_and_then_its_own_name(void **state)
{
    write_script("script", "#! \t/bin/echo  one  two \t\nthe rest");
    expect_output("./script", WORDS("dropped", "three"), "one  two ./script three\n");
    write_script("bare", "#!/bin/echo");
    expect_output("bare", WORDS("dropped"), "bare\n");
}

static void an_interpreter_may_be_a_script_but_not_forever(void **state)
{
    write_script("inner", "#!/bin/echo a\n");
    write_script("middle", "#!inner b\n");
    write_script("outer", "#!middle c\n");
    expect_output("outer", WORDS("x", "d"), "a inner b middle c outer d\n");
    write_script("loop", "#!loop\n");
    FAILS(ELOOP, execve("loop", WORDS("x"), nothing));
}

static void a_bad_interpreter_line_is_refused(void **state)
{
    char line[400] = "#!/";

    write_script("blank", "#!  \n/bin/sh");
    FAILS(ENOEXEC, execve("blank", WORDS("x"), nothing));
    write_script("lost", "#!/no/such/interpreter\n");
    FAILS(ENOENT, execve("lost", WORDS("x"), nothing));
    memset(line + 3, 'a', 300);
    write_script("long", line);
    FAILS(ENOEXEC, execve("long", WORDS("x"), nothing));
}

static void a_script_run_by_descriptor_is_named_in_dev_fd(void **state)
{
    char expected[64];

    write_script("script", "#!/bin/echo\n");
    int folder = OK(open(".", O_PATH)), closing = OK(open("script", O_RDONLY | O_CLOEXEC));
    snprintf(expected, sizeof(expected), "/dev/fd/%d/script\n", folder);
    assert_string_equal(run_at(folder, "script", WORDS("x"), nothing, 0).output, expected);
    FAILS(ENOENT, syscall(SYS_execveat, closing, "", WORDS("x"), nothing, AT_EMPTY_PATH));
    close(folder);
    close(closing);
}

struct tiny_program {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MANY_SEGMENTS];
    unsigned char code[32];
    char interpreter[16];
    unsigned char data[2]; /* the second byte is beyond the data segment's file part */
};

/* Exits with the sum of the two bytes of `data`, as they are in a segment two pages up. */
static struct tiny_program tiny_program(int type, uint64_t base)
{
    const size_t data = offsetof(struct tiny_program, data), code = offsetof(struct tiny_program, code);
    struct tiny_program program = {
        .header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
                    .e_type = type,
                    .e_machine = EM_X86_64,
                    .e_entry = base + code,
                    .e_phoff = offsetof(struct tiny_program, segments),
                    .e_phentsize = sizeof(Elf64_Phdr),
                    .e_phnum = 2 },
        .segments = { { PT_LOAD, PF_R | PF_X, 0, base, 0, data, data, PAGE },
                      { PT_LOAD, PF_R | PF_W, data, base + 2 * PAGE + data, 0, 1, 2 * PAGE, PAGE } },
        .code = {
            0x48, 0x8d, 0x05, 0, 0, 0, 0, /* lea DATA(%rip), %rax */
            0x40, 0x8a, 0x38,             /* mov (%rax), %dil */
            0x40, 0x02, 0x78, 0x01,       /* add 1(%rax), %dil */
            0xb8, SYS_exit, 0, 0, 0,      /* mov $SYS_exit, %eax */
            0x0f, 0x05,                   /* syscall */
        },
        .data = { 42, 100 },
    };
    int32_t distance = (int32_t)(2 * PAGE + data - (code + 7));
    memcpy(program.code + 3, &distance, sizeof(distance));
    return program;
}

static void static_programs_run_with_their_zeroed_part_cleared(void **state)
{
    struct tiny_program fixed = tiny_program(ET_EXEC, 0x400000), movable = tiny_program(ET_DYN, 0);

    write_program("fixed", &fixed, sizeof(fixed));
    write_program("movable", &movable, sizeof(movable));
    expect_exit("fixed", 42);
    expect_exit("movable", 42);
}

static void a_program_may_have_many_segments(void **state)
{
    struct tiny_program program = tiny_program(ET_DYN, 0);

    program.header.e_phnum = MANY_SEGMENTS;
    for (int i = 2; i < MANY_SEGMENTS; i++)
        program.segments[i] = (Elf64_Phdr){ PT_LOAD, PF_R | PF_W, 0, 4UL * i * PAGE, 0, 16, 2 * PAGE, PAGE };
    write_program("program", &program, sizeof(program));
    expect_exit("program", 42);
}

static void expect_refusal(const struct tiny_program *program, size_t size, int error)
{
    write_program("program", program, size);
    FAILS(error, execve("program", WORDS("x"), nothing));
}

static void unsound_headers_are_refused(void **state)
{
    const struct tiny_program sound = tiny_program(ET_DYN, 0);
    struct tiny_program program = sound;

    expect_refusal(&program, sizeof(program.header) + 8, ENOEXEC);
    program.header.e_type = ET_REL;
    expect_refusal(&program, sizeof(program), ENOEXEC);
    program = sound;
    program.header.e_phentsize = 1;
    expect_refusal(&program, sizeof(program), ENOEXEC);
    program = sound;
    program.header.e_phoff = UINT64_MAX - 8;
    expect_refusal(&program, sizeof(program), ENOEXEC);
}

static void a_missing_or_unsound_dynamic_linker_is_refused(void **state)
{
    struct tiny_program program = tiny_program(ET_DYN, 0);
    char junk[200] = { 0 };

    program.header.e_phnum = 3;
    program.segments[2] = (Elf64_Phdr){ .p_type = PT_INTERP,
                                        .p_offset = offsetof(struct tiny_program, interpreter),
                                        .p_filesz = sizeof(program.interpreter) };
    strcpy(program.interpreter, "linker");
    expect_refusal(&program, sizeof(program), ENOENT);
    write_program("linker", junk, sizeof(junk));
    expect_refusal(&program, sizeof(program), ELIBBAD);
    memset(program.interpreter, 'x', sizeof(program.interpreter));
    expect_refusal(&program, sizeof(program), ENOEXEC);
}

static void a_file_that_is_open_for_writing_cannot_run(void **state)
{
    struct tiny_program program = tiny_program(ET_DYN, 0);

    write_program("program", &program, sizeof(program));
    int writer = OK(open("program", O_WRONLY));
    FAILS(ETXTBSY, execve("program", WORDS("x"), nothing));
    close(writer);
    expect_exit("program", 42);
    OK(close(OK(open("program", O_WRONLY))));
}

static void a_program_runs_from_a_memfd(void **state)
{
    struct tiny_program program = tiny_program(ET_DYN, 0);
    int fd = OK(memfd_create("program", MFD_CLOEXEC));

    assert_int_equal(write(fd, &program, sizeof(program)), sizeof(program));
    assert_int_equal(run_at(fd, "", WORDS("x"), nothing, AT_EMPTY_PATH).status, W_EXITCODE(42, 0));
    close(fd);
}

static int check_start(char **argv)
{
    extern const Elf64_Ehdr __ehdr_start;

    REQUIRE(strcmp(argv[2], "") == 0 && strcmp(argv[3], "two words") == 0 && !argv[4]);
    REQUIRE(strcmp(environ[0], "A=1") == 0 && strcmp(environ[1], "no equals sign") == 0 && !environ[2]);
    REQUIRE(argv[3] + strlen(argv[3]) + 1 == environ[0] && (uintptr_t)(argv - 1) % 16 == 0);
    REQUIRE(strcmp((char *)getauxval(AT_EXECFN), SELF) == 0 && strcmp((char *)getauxval(AT_PLATFORM), "x86_64") == 0);
    REQUIRE(getauxval(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
    REQUIRE(getauxval(AT_PAGESZ) == PAGE && getauxval(AT_UID) == getuid() && getauxval(AT_SECURE) == 0);
    REQUIRE(memcmp((void *)getauxval(AT_BASE), ELFMAG, SELFMAG) == 0);
    REQUIRE(memcmp((void *)getauxval(AT_SYSINFO_EHDR), ELFMAG, SELFMAG) == 0);
    REQUIRE((char *)sbrk(0) > (char *)&__ehdr_start);
    printf("%lx", *(unsigned long *)getauxval(AT_RANDOM));
    return 0;
}

static void a_program_finds_its_arguments_and_auxiliary_vector(void **state)
{
    char *const *argv = WORDS("exec", "check-start", "", "two words"), *const *envp = WORDS("A=1", "no equals sign");
    struct outcome first = run_at(AT_FDCWD, SELF, argv, envp, 0), second = run_at(AT_FDCWD, SELF, argv, envp, 0);

    assert_int_equal(first.status, 0);
    assert_string_not_equal(first.output, second.output);
}

static void only_close_on_exec_descriptors_close(void **state)
{
    int kept = OK(open("/dev/null", O_RDONLY)), closed = OK(open("/dev/null", O_RDONLY | O_CLOEXEC));
    char script[128];

    snprintf(script, sizeof(script), "test -e /dev/fd/%d && ! test -e /dev/fd/%d && echo right", kept, closed);
    expect_output("/bin/sh", WORDS("sh", "-c", script), "right\n");
    close(kept);
    close(closed);
}

static int use_stack(int pages)
{
    volatile char page[PAGE];

    page[0] = 0;
    return pages == 0 ? 0 : use_stack(pages - 1) + page[0];
}

static void set_stack_limit(rlim_t pages)
{
    struct rlimit limit;

    REQUIRE(getrlimit(RLIMIT_STACK, &limit) == 0);
    limit.rlim_cur = pages * PAGE;
    REQUIRE(setrlimit(RLIMIT_STACK, &limit) == 0 && setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) == 0);
}

/* Starts again with a stack of 1 MiB, and then uses 2 MiB. */
static void restart_with_small_stack(void *mode)
{
    set_stack_limit(256);
    execve(SELF, WORDS("exec", mode), nothing);
    _exit(1);
}

static void the_stack_ends_at_its_limit_unless_that_is_raised(void **state)
{
    assert_int_equal(WTERMSIG(wait_for(start_child(restart_with_small_stack, "use-stack"))), SIGSEGV);
    in_child(restart_with_small_stack, "raise-and-use-stack");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(a_name_that_is_no_program_gives_its_error),
        TEST(bad_or_oversized_vectors_leave_the_old_program_running),
        TEST(a_script_gets_one_argument_and_then_its_own_name),
        TEST(an_interpreter_may_be_a_script_but_not_forever),
        TEST(a_bad_interpreter_line_is_refused),
        TEST(a_script_run_by_descriptor_is_named_in_dev_fd),
        TEST(static_programs_run_with_their_zeroed_part_cleared),
        TEST(a_program_may_have_many_segments),
        TEST(unsound_headers_are_refused),
        TEST(a_missing_or_unsound_dynamic_linker_is_refused),
        TEST(a_file_that_is_open_for_writing_cannot_run),
        TEST(a_program_runs_from_a_memfd),
        TEST(a_program_finds_its_arguments_and_auxiliary_vector),
        TEST(only_close_on_exec_descriptors_close),
        TEST(the_stack_ends_at_its_limit_unless_that_is_raised),
    };

    if (argc == 1)
        return cmocka_run_group_tests(tests, NULL, NULL);
    if (strcmp(argv[1], "check-start") == 0)
        return check_start(argv);
    if (strcmp(argv[1], "raise-and-use-stack") == 0)
        set_stack_limit(1024);
    return use_stack(512);
}
