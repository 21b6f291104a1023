import type { ComponentChildren, JSX, Ref } from "preact";
import { limits } from "../../discovery/limits.ts";

interface FormProps {
  class: string;
  onSubmit(): void;
  children: ComponentChildren;
}

/** A form that the browser never submits, so no field can end up in a URL. */
export function Form({ onSubmit, ...rest }: FormProps): JSX.Element {
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit();
  };
  return <form {...rest} onSubmit={submit} />;
}

interface LabelledProps {
  label: string;
  hint?: string | undefined;
  children: ComponentChildren;
}

/** An input under its label. */
export function Labelled({ label, hint, children }: LabelledProps): JSX.Element {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the input is among the children.
    <label class="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}

/** What every field takes. */
export interface FieldProps {
  label: string;
  hint?: string;
  value: string;
  onValue(value: string): void;
  inputRef?: Ref<HTMLInputElement>;
  type?: "text" | "search" | "password" | "number";
  placeholder?: string;
  pattern?: string;
  required?: boolean;
  readOnly?: boolean;
  disabled?: boolean;
  min?: number;
  max?: number;
  maxLength?: number;
  onPaste?(event: ClipboardEvent): void;
  onDrop?(event: DragEvent): void;
}

/** A field for text that is taken letter for letter. It has no name, so no submission could carry it. */
export function TextField({ label, hint, onValue, inputRef, ...input }: FieldProps): JSX.Element {
  return (
    <Labelled label={label} hint={hint}>
      <input
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        ref={inputRef ?? null}
        onInput={({ currentTarget }) => onValue(currentTarget.value)}
        {...(input as object)}
      />
    </Labelled>
  );
}

/** A field for a key. */
export function KeyField(props: FieldProps): JSX.Element {
  return <TextField type="password" required {...props} />;
}

/** A field for a cluster's size. */
export function SizeField(props: FieldProps): JSX.Element {
  return <TextField type="number" min={1} max={limits.maxSize} required {...props} />;
}

interface CheckboxProps {
  label: string;
  checked: boolean;
  onChecked(checked: boolean): void;
  required?: boolean;
  disabled?: boolean;
}

/** A box to tick, before its label. */
export function Checkbox({ label, onChecked, ...input }: CheckboxProps): JSX.Element {
  return (
    <label class="check">
      <input
        type="checkbox"
        {...input}
        onChange={({ currentTarget }) => onChecked(currentTarget.checked)}
      />
      {label}
    </label>
  );
}

interface ChoicesProps<Choice> {
  name: string;
  choices: readonly Choice[];
  chosen: Choice;
  choose(choice: NoInfer<Choice>): void;
  titleOf?(choice: Choice): ComponentChildren;
}

/** Radio buttons, which give a choice the keyboard behaviour of tabs. They need a group around them. */
export function Radios<Choice extends string>({
  name,
  choices,
  chosen,
  choose,
  titleOf = (choice) => choice,
}: ChoicesProps<Choice>): ComponentChildren {
  return choices.map((choice) => (
    <label key={choice}>
      <input type="radio" name={name} checked={choice === chosen} onChange={() => choose(choice)} />
      {titleOf(choice)}
    </label>
  ));
}

/** The same, as a group that is called `name`. */
export function Choices<Choice extends string>({
  isLarge,
  ...radios
}: ChoicesProps<Choice> & { isLarge?: boolean }): JSX.Element {
  return (
    <div class={isLarge ? "choices large" : "choices"} role="radiogroup" aria-label={radios.name}>
      <Radios {...radios} />
    </div>
  );
}
