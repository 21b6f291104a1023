import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Holds what the last drawing had, for code that runs later. */
export function useLatest<Value>(value: Value): RefObject<Value> {
  const latest = useRef(value);
  latest.current = value;
  return latest;
}

/** Listens for as long as the component is shown. */
export function useListener(
  target: EventTarget,
  type: string,
  listen: (event: Event) => void,
): void {
  const latest = useLatest(listen);
  useLayoutEffect(() => {
    const listener = (event: Event): void => latest.current(event);
    target.addEventListener(type, listener);
    return () => target.removeEventListener(type, listener);
  }, [target, type]);
}

/** A signal that ends when the component goes. */
export function useLeaving(): AbortSignal {
  const [leaving] = useState(() => new AbortController());
  useLayoutEffect(() => () => leaving.abort(), []);
  return leaving.signal;
}

/** Names the browser's tab. Empty parts are left out. */
export function useTabTitle(...parts: (string | null)[]): void {
  const title = [...parts, "Muster"].filter(Boolean).join(" · ");
  useLayoutEffect(() => {
    document.title = title;
    return () => {
      document.title = "Muster";
    };
  }, [title]);
}

/** A `ref` that focuses its element when that appears. */
export function takeFocus(element: HTMLElement | null): void {
  element?.focus();
}
