/** Works a fact out once for each subject, however often it is asked for. */
export function onceEach<Subject extends object, Fact>(
  find: (subject: Subject) => Fact,
): (subject: Subject) => Fact {
  const known = new WeakMap<Subject, Fact>();
  return (subject) => {
    if (!known.has(subject)) known.set(subject, find(subject));
    return known.get(subject) as Fact;
  };
}
