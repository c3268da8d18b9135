import { hasCode } from "./errors.ts";

const MOST_ATTEMPTS = 10;

/**
 * Repeats a read and write that lost a race with another writer. `attempt` must read afresh each time after the first.
 * Give 404 in `codes` too where the other writer may have deleted the object.
 */
export async function retryOnConflict<T>(attempt: (isRetry: boolean) => Promise<T>, codes = [409]): Promise<T> {
  for (let count = 1;; count++) {
    try {
      return await attempt(count > 1);
    } catch (error) {
      if (!hasCode(error, ...codes) || count === MOST_ATTEMPTS) throw error;
    }
  }
}
