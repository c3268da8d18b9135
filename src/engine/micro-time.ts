/** Kubernetes' MicroTime, which must have exactly six fractional digits. */
export function microTime(date: Date): string {
  return date.toISOString().replace("Z", "000Z");
}
