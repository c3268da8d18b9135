// A program to bundle, because no command reads an archive without a registry or helm.
import process from "node:process";
import { buffer } from "node:stream/consumers";

const { entries } = await import("tar");
for await (const entry of entries(await buffer(process.stdin))) console.log(entry.path);
