const keptLength = 600;

/** Hides the passwords in URLs, in variables and flags named so, and after --user. */
export function withoutPasswords(text: string): string {
  return text
    .replace(/\/\/[^\s",]{1,300}@/g, "//***@")
    .replace(/(password\w{0,20}=|--password |--user[= ][^\s:]{1,100}:)\S+/gi, "$1***");
}

/** Text from a log, short and without control characters. */
export function shorten(text: string, length: number = keptLength): string {
  return text.replace(/\p{Cc}+/gu, " ").slice(0, length);
}
