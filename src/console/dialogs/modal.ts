import { type Child, h } from "../parts/dom.ts";

/** An open dialog. */
export interface Modal {
  isOpen(): boolean;
  close(): void;
}

/** Opens a dialog, which closes when its page is left. While `mustStay` holds, nothing closes it. */
export function openModal(
  { titleId, mustStay, signal }: { titleId: string; mustStay(): boolean; signal: AbortSignal },
  content: Child,
): Modal {
  const closed = new AbortController();
  const dialog = h(
    "dialog",
    {
      "aria-labelledby": titleId,
      cancel: (event) => mustStay() && event.preventDefault(),
      close: () => {
        // Browsers close a dialog at a second Escape, whatever the page says.
        if (mustStay()) return dialog.showModal();
        dialog.remove();
        closed.abort();
      },
    },
    content,
  );
  signal.addEventListener("abort", () => dialog.close(), { signal: closed.signal });
  // Outside of `main`, which is replaced when its token goes.
  document.body.append(dialog);
  dialog.showModal();
  return { isOpen: () => dialog.open, close: () => dialog.close() };
}
