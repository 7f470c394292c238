/* `spec` and `features`: what a bundle may ask for. */
#include <fcntl.h>
#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "cli/oci/container.h"
#include "policy/capability.h"

#define STARTING_CAPABILITIES "['CAP_KILL', 'CAP_NET_BIND_SERVICE']"

// clang-format off
static const char starting_config[] =
    "{'ociVersion': '" OCI_VERSION "',"
    " 'process': {'terminal': true, 'user': {'uid': 0, 'gid': 0}, 'args': ['sh'], 'cwd': '/',"
    "  'env': ['PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin', 'TERM=xterm'],"
    "  'capabilities': {'bounding': " STARTING_CAPABILITIES ", 'permitted': " STARTING_CAPABILITIES ","
    "   'effective': " STARTING_CAPABILITIES "},"
    "  'rlimits': [{'type': 'RLIMIT_NOFILE', 'soft': 1024, 'hard': 1024}], 'noNewPrivileges': true},"
    " 'root': {'path': 'rootfs', 'readonly': true}, 'hostname': 'sandbox',"
    " 'mounts': [{'destination': '/proc', 'type': 'proc'}, {'destination': '/dev', 'type': 'tmpfs'},"
    "  {'destination': '/dev/shm', 'type': 'tmpfs', 'options': ['mode=1777', 'size=65536k']},"
    "  {'destination': '/sys', 'type': 'sysfs', 'options': ['ro']}],"
    " 'linux': {'namespaces': [{'type': 'pid'}, {'type': 'network'}, {'type': 'ipc'}, {'type': 'uts'},"
    "  {'type': 'mount'}]}}";

static const char features[] =
    "{'ociVersionMin': '1.0.0', 'ociVersionMax': '1.2.1',"
    " 'hooks': ['prestart', 'createRuntime', 'poststart', 'poststop'],"
    " 'mountOptions': ['bind', 'rbind', 'ro', 'rw', 'rro', 'rrw', 'noexec', 'exec', 'nosuid', 'suid', 'nodev',"
    "  'private', 'rprivate', 'slave', 'rslave', 'tmpcopyup'],"
    " 'linux': {'namespaces': ['cgroup', 'ipc', 'mount', 'network', 'pid', 'uts'], 'capabilities': [],"
    "  'cgroup': {'v1': true, 'v2': true, 'systemd': true, 'systemdUser': false},"
    "  'seccomp': {'enabled': true, 'archs': ['SCMP_ARCH_X86_64'],"
    "   'actions': ['SCMP_ACT_ALLOW', 'SCMP_ACT_ERRNO', 'SCMP_ACT_KILL', 'SCMP_ACT_KILL_PROCESS',"
    "    'SCMP_ACT_KILL_THREAD', 'SCMP_ACT_LOG', 'SCMP_ACT_TRACE', 'SCMP_ACT_TRAP'],"
    "   'operators': ['SCMP_CMP_EQ', 'SCMP_CMP_GE', 'SCMP_CMP_GT', 'SCMP_CMP_LE', 'SCMP_CMP_LT',"
    "    'SCMP_CMP_MASKED_EQ', 'SCMP_CMP_NE']},"
    "  'apparmor': {'enabled': true}, 'selinux': {'enabled': true}}}";
// clang-format on

/* The texts above have ' for ", to be legible in C. */
static json_t *load_template(const char *template)
{
    AUTO_FREE char *text = mem_strdup(template);

    for (char *at = text; at && *at; at++) {
        if (*at == '\'')
            *at = '"';
    }
    return text ? json_parse(text, strlen(text), 0, NULL) : NULL;
}

int oci_spec(const struct invocation *call, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/config.json", call->bundle ? call->bundle : ".");
    AUTO_JSON json_t *config = load_template(starting_config);

    if (!path)
        return error_set(error, "out of memory");
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    int result = fd < 0 ? -errno : json_write_line(fd, config, JSON_INDENT(2));
    if (result == -EEXIST)
        return error_set(error, "%s exists; remove it first", path);
    return result < 0 ? error_set_errno(error, result, "cannot write %s", path) : 0;
}

int oci_features(const struct invocation *call, struct error *error)
{
    json_t *answer = load_template(features);
    json_t *capabilities = json_object_get(json_object_get(answer, "linux"), "capabilities");

    for (int capability = 0; capability < CAPABILITY_COUNT; capability++)
        json_array_append_new(capabilities, json_string(capability_name(capability)));
    return json_print(answer);
}
