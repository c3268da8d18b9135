import { hasCode } from "./errors.ts";

const MOST_ATTEMPTS = 10;

/**
 * Repeats a read and write that lost a race with another writer. `attempt` must read afresh each time after the first.
 * `conflict` is the status codes that mean a lost race, or a test of the error. Give 404 too where the other writer may
 * have deleted the object.
 */
export async function retryOnConflict<T>(
  attempt: (isRetry: boolean, retries: number) => Promise<T>,
  conflict: number[] | ((error: unknown) => boolean | Promise<boolean>) = [409],
): Promise<T> {
  for (let retries = 0;; retries++) {
    try {
      return await attempt(retries > 0, retries);
    } catch (error) {
      const isConflict = Array.isArray(conflict) ? hasCode(error, ...conflict) : await conflict(error);
      if (!isConflict || retries + 1 === MOST_ATTEMPTS) throw error;
    }
  }
}
