import pRetry from "p-retry";
import { isDenied } from "../etcd/live/failure.ts";
import { Unplannable } from "./operation.ts";

export function mayPass({ error }: { error: Error }): boolean {
  return !(error instanceof Unplannable || isDenied(error));
}

/** Tries again for `patience` ms. A request can time out and still have worked, so each try must look first. */
export function keepTrying<Result>(
  patience: number,
  attempt: () => Promise<Result>,
  {
    pause = 500,
    signal,
    mayRetry,
  }: { pause?: number; signal?: AbortSignal; mayRetry?: (error: Error) => boolean } = {},
): Promise<Result> {
  return pRetry(attempt, {
    retries: Number.POSITIVE_INFINITY,
    maxRetryTime: patience,
    minTimeout: pause,
    factor: 1,
    shouldRetry: mayRetry ? ({ error }): boolean => mayRetry(error) : mayPass,
    signal,
  });
}
