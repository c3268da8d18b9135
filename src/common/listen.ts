import type { AddressInfo, Server } from "node:net";
import { codeOf, messageOf, UserError } from "./errors.ts";

export interface ListenAddress {
  host: string;
  /** 0 takes any free port. */
  port: number;
}

export class PortTakenError extends UserError {}

const CAUSES: Record<string, string> = {
  EACCES: "permission denied",
  EADDRNOTAVAIL: "this machine has no such address",
  ENOTFOUND: "the host name is unknown",
};

export function formatAddress({ host, port }: ListenAddress): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** Binds `server`, and gives the address with the port that it got. */
export function listenOn(server: Server, address: ListenAddress): Promise<ListenAddress> {
  return new Promise((resolve, reject) => {
    function refuse(error: Error): void {
      const code = codeOf(error) ?? "";
      const action = `Cannot listen on "${formatAddress(address)}"`;
      if (code === "EADDRINUSE") reject(new PortTakenError(`${action}: the port is already in use`));
      else reject(new UserError(`${action}: ${CAUSES[code] ?? messageOf(error)}`));
    }
    server.once("error", refuse);
    server.listen(address.port, address.host, () => {
      server.off("error", refuse);
      resolve({ host: address.host, port: (server.address() as AddressInfo).port });
    });
  });
}
