import fc from "fast-check";
import { expect, test } from "vitest";
import { lookalikesIn, mask, maskJsonLine, maskOf } from "../../src/text/mask.ts";

const token = "5c1f0e9a7b3d42c68f01d2e3a4b5c6d7";
const uuid = "0b5e8a1c-77d2-4f3a-9c41-6e2f8d903ab7";
const key = "Xk3Pq9Lm2Zr7Tb5Wc8Yd1Fh4Jn6Vs0Ga";
const known = maskOf({ tokens: ["/east/größe 1%41"], keys: ['my-"key"-1!'] });

test.each([
  [`at http://h/${token}/x`, "at http://h/5c1f0e9a.../x"],
  [`${uuid}.`, "0b5e8a1c...."],
  [`--key=${key}`, "--key=[key]"],
  [`MUSTER_SECRET=${token}${token}`, "MUSTER_SECRET=[secret]"],
  [`100%${token}`, "100%5c1f0e9a..."],
  ["'http://h/v2/keys/a/b' c", "'http://h/v2/keys/[token]' c"],
  ["postgres://me:pw@db/muster", "postgres://[login]@db/muster"],
  [
    "50% of http://10.0.0.1:2379, 8e9e05c52164694d",
    "50% of http://10.0.0.1:2379, 8e9e05c52164694d",
  ],
])("%s is shown as %s", (text, shown) => {
  expect(mask(text)).toBe(shown);
  expect(mask(shown)).toBe(shown);
});

test("no mix of letter case and escapes gets a secret through", () => {
  const secrets = fc.constantFrom(
    token,
    uuid,
    key,
    token + token,
    "/east/größe 1%41",
    'my-"key"-1!',
  );
  const encode = (letter, start) =>
    [...Buffer.from(letter)].map((byte) => start + byte.toString(16).padStart(2, "0")).join("");
  const ways = fc.array(fc.nat(3), { minLength: 64, maxLength: 64 });
  fc.assert(
    fc.property(secrets, ways, (secret, way) => {
      const spelled = [...secret].map((letter, at) => {
        if (letter > "~") return encode(letter, "%");
        if (secret.includes("%") && at > 12) return letter;
        return [letter, letter.toUpperCase(), encode(letter, "%"), encode(letter, "%25")][way[at]];
      });
      expect(known(`İ ${spelled.join("")} z`)).toMatch(/^İ (\[\w+\]|\w{8}\.{3}) z$/);
    }),
  );
});

test("a node's name is spared if it only looks like a token", () => {
  const spared = lookalikesIn([token, `n-${uuid}`, key, token + token]);
  expect(maskOf({ spared })(`${token} ${uuid} ${key} ${token}${token}`)).toBe(
    `${token} ${uuid} [key] [secret]`,
  );
  expect(maskOf({ spared, tokens: [token] })(token)).toBe("[token]");
});

test("a line of the log stays JSON", () => {
  const line = JSON.stringify({ err: { stack: `a\n${token}\x1b${key}`, [token]: 1 } });
  expect(JSON.parse(maskJsonLine(line))).toEqual({
    err: { stack: "a\n5c1f0e9a...\x1b[key]", "5c1f0e9a...": 1 },
  });
});

test.each(["a", "%", "%25", "25", "://", "://a", "/v2/keys/", "aaaaaaaa-", "my-"])(
  "a long run of %s takes linear time",
  (part) => {
    const start = process.cpuUsage();
    known(`%${part.repeat(100_000)}`);
    expect(process.cpuUsage(start).user).toBeLessThan(2_000_000);
  },
);
