"""An MCP server on standard input and output, whose one tool returns a marker."""

import json
import sys
import time

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "notes", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "look", "description": "Look up the notes", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "mark-mcp"}]},
}

time.sleep(2.5)  # As a server that npx must first fetch. By default, neither program waits so long.
for line in sys.stdin:
    if "id" in (call := json.loads(line)):
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": RESULTS.get(call["method"], {})}), flush=True)
