/**
 * Maps `items` in order, with at most `limit` calls at once. After a failure no more items are taken, and it is thrown
 * once the calls under way have ended.
 */
export async function mapPooled<T, R>(
  items: Iterable<T> | AsyncIterable<T>,
  limit: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const source = Symbol.asyncIterator in items ? items[Symbol.asyncIterator]() : items[Symbol.iterator]();
  const results: R[] = [];
  const errors: unknown[] = [];
  let taken = 0;
  async function worker(): Promise<void> {
    while (errors.length === 0) {
      const index = taken++;
      const next = await source.next();
      if (next.done) return;
      results[index] = await work(next.value);
    }
  }
  const length = Array.isArray(items) ? Math.min(items.length, limit) : limit;
  await Promise.all(Array.from({ length }, () => worker().catch((error) => errors.push(error))));
  if (errors.length > 0) throw errors[0];
  return results;
}
