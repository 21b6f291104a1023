/** The labels in text that has one a line, or what is wrong with it. The service judges each key and value. */
export function labelsIn(text: string): { labels: Map<string, string>; fault: string } {
  const labels = new Map<string, string>();
  for (const line of text.split("\n").filter((each) => each.trim() !== "")) {
    const [, key, value = ""] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(line) ?? [];
    if (!key) return { labels, fault: `Write "${line.trim()}" as KEY=VALUE.` };
    if (labels.has(key)) return { labels, fault: `${key} is given twice.` };
    labels.set(key, value.trim());
  }
  return { labels, fault: "" };
}

/** What turns one text's labels into another's, with null for each that goes. The rest are left to whoever else edits them. */
export function labelChanges(before: string, after: string): Record<string, string | null> {
  const [old, wanted] = [labelsIn(before).labels, labelsIn(after).labels];
  const keys = [...old.keys(), ...wanted.keys()].filter((key) => old.get(key) !== wanted.get(key));
  return Object.fromEntries(keys.map((key) => [key, wanted.get(key) ?? null]));
}
