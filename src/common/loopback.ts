/** Takes `localhost` or an address, as a URL or a socket writes it. No other name counts, since DNS decides those. */
export function isLoopback(host: string): boolean {
  return /^(localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}
