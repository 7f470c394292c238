/*
 * Every linked library slows the start of each of a sandbox's processes. So one that few commands need is opened with
 * dlopen() where it is used, and stays open.
 */
#pragma once

#include <dlfcn.h>

/* A function of such a library, with the type that its header declares. */
#define FROM_LIBRARY(library, function) ((__typeof__(function) *)dlsym(library, #function))
