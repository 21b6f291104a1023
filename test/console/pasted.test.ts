import { expect, test } from "vitest";
import { tokenIn } from "../../src/console/pasted.ts";

const name = "5c1f0e7a9b3d4c2e8f6a1b0d7e9c3a42";

test.each([
  [` "http://host/${name}/" `, name],
  [`host:8087/${name}/_config/size`, name],
  [`http://host/#/tokens/${name}`, name],
  ["#/tokens/%2Fteam%2Fa%2Bb", "/team/a+b"],
  ["http://host/v2/keys/team/a%20b+c", "/team/a b+c"],
  ["http://host/prod", "prod"],
  ["team/100%", "team/100%"],
])("%j names %j", (pasted, token) => {
  expect(tokenIn(pasted)).toBe(token);
});
