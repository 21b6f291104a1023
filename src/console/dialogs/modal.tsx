import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface ModalProps {
  titleId: string;
  /** Escape was pressed. The dialog stays for as long as it is drawn. */
  onEscape(): void;
  children: ComponentChildren;
}

/** A dialog over the page. When it goes, the focus returns to what opened it. */
export function Modal({ titleId, onEscape, children }: ModalProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  const cancel = (event: Event): void => {
    event.preventDefault();
    onEscape();
  };
  // Browsers close a dialog at a second Escape, whatever the page says.
  const reopen = (): void => {
    if (dialog.current?.isConnected) dialog.current.showModal();
  };
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onCancel={cancel} onClose={reopen}>
      {children}
    </dialog>
  );
}
