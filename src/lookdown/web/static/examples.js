// The examples marked on the page. Each is { box, name, counter }; those without a name take the one typed.

export const withName = (examples, typed) => examples.map((one) => ({ ...one, name: one.name || typed.trim() }));

export const classesOf = (examples) => [...new Set(examples.filter((one) => one.name && !one.counter).map((one) => one.name))];

/** As `--like` takes them. A name's own "not-" must not make a counter-example. */
export const exampleTexts = (examples) => examples.map(({ box, name, counter }) => `${counter ? "not-" : ""}${name.replaceAll("-", " ")}=${box}`);
