import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { LOOPBACK } from "../../src/tools/local-cluster/configuration.ts";

export interface Relay {
  server: string;
  /** Closes the connections that are open now. */
  cut(): void;
  /** While on, every byte is dropped and nothing is closed. A connection that lost bytes stays silent for good. */
  setSilent(isSilent: boolean): void;
  stop(): void;
}

/** Passes TCP from a free loopback port to the API server's. */
export async function startRelay(apiServerPort: number): Promise<Relay> {
  const sockets = new Set<Socket>();
  let isSilent = false;
  const listener = createServer((outer) => {
    const inner = connect(apiServerPort, LOOPBACK);
    let isDamaged = false;
    for (const [from, to] of [[outer, inner], [inner, outer]] as const) {
      sockets.add(from.setNoDelay(true).on("error", () => {}));
      from.on("data", (chunk) => (isDamaged ||= isSilent) || to.write(chunk));
      from.on("close", () => {
        sockets.delete(from);
        if (from === outer || !(isDamaged ||= isSilent)) to.end();
      });
    }
  });
  await once(listener.listen(0, LOOPBACK), "listening");

  function cut(): void {
    for (const socket of sockets) socket.destroy();
  }

  return {
    server: `https://${LOOPBACK}:${(listener.address() as AddressInfo).port}`,
    cut,
    setSilent: (value) => void (isSilent = value),
    stop() {
      listener.close();
      cut();
    },
  };
}
