/* The sandbox in which git reads a guest's objects for a review. */
#pragma once

#include "review/git/git.h"

git_sandbox_runner run_git_sandbox;
