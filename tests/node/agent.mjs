// The official MCP client. It reads one call from each line of its input, and writes each result as a line.
import { createInterface } from "node:readline";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [token, ...replicas] = process.argv.slice(2);
let sent = 0;
const transport = new StreamableHTTPClientTransport(new URL(`${replicas[0]}/mcp`), {
  requestInit: { headers: { Authorization: `Bearer ${token}` } },
  // As behind a load balancer, each message goes to the next replica.
  fetch: (_, options) => fetch(`${replicas[sent++ % replicas.length]}/mcp`, options),
});
const client = new Client({ name: "tests", version: "1" });
await client.connect(transport);
for await (const line of createInterface({ input: process.stdin })) {
  const call = JSON.parse(line);
  const result = await (call ? client.callTool(call) : client.listTools()).catch((error) => ({ thrown: error.message }));
  console.log(JSON.stringify(result));
}
await client.close();
