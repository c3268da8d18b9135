const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
// The instance is appended to finalizer, annotation and Lease names, which have limits of their own.
const LONGEST = { namespace: 63, instance: 40 };

/** What the name must be, if it isn't that. */
export function brokenNameRule(what: keyof typeof LONGEST, name: string): string | undefined {
  if (DNS_LABEL.test(name) && name.length <= LONGEST[what]) return undefined;
  return `1 to ${LONGEST[what]} lower-case letters, digits and inner hyphens`;
}
