import { InvalidArgumentError, Option } from "commander";
import { labelKeySchema, labelValueSchema, ownerSchema } from "../../fleet/tag-schemas.ts";
import { checkedBy } from "./arguments.ts";

function labelArgument(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value] = /^([^=]*)=(.*)$/s.exec(text) ?? [];
  if (key === undefined || value === undefined) throw new InvalidArgumentError("Give KEY=VALUE.");
  return { ...earlier, [checkedBy(labelKeySchema)(key)]: checkedBy(labelValueSchema)(value) };
}

/** `--label`, which may be repeated. */
export function labelOption(): Option {
  return new Option("--label <key=value>", "a label; repeat for more").argParser(labelArgument);
}

/** `--owner` */
export function ownerOption(help: string): Option {
  return new Option("--owner <team>", help).argParser(checkedBy(ownerSchema));
}
