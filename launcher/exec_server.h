/*
 * The socket in a running sandbox's folder, by which `exec` starts more commands. Only the user can reach it.
 *
 * A client sends a struct exec_request with the descriptors of LAUNCHER_SPAWN, then any number with a signal, and gets
 * one struct command_end. If it goes away first, its command is killed.
 */
#pragma once

#include <stdint.h>
#include <sys/un.h>

#define EXEC_PROTOCOL_VERSION 1
#define EXEC_SOCKET_NAME "control"

struct exec_request {
    uint32_t version;
    uint32_t signo, scope; /* 0 in the first */
};

struct sandbox;
struct exec_server;

/* NULL if the state folder cannot have a socket, which only `exec` will mind. */
struct exec_server *exec_server_start(struct sandbox *sandbox);
/* NULL is allowed. */
void exec_server_stop(struct exec_server *server);

/* Reaches the socket through a descriptor of its folder, whose own path may be too long for an address. */
struct sockaddr_un exec_socket_address(int folder);
