/* The tools that the server offers. */
#pragma once

#include "cli/mcp/reply.h"

json_t *mcp_list_tools(void);
/* Answers now or later. */
void mcp_call_tool(const struct mcp_ticket *ticket, const json_t *parameters);
