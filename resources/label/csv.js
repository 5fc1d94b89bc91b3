// Reads and writes CSV. A leading apostrophe prevents formula injection in spreadsheets, and readers remove it.
const csv = (() => {
  const formulaPattern = new RegExp(`^(?:${data.patterns.formula})`);
  const numberPattern = new RegExp(`^(?:${data.patterns.number})$`);

  function escapeCell(text) {
    const escaped = formulaPattern.test(text) && !numberPattern.test(text) ? `'${text}` : text;
    return /[",;\t\r\n]/.test(escaped) ? `"${escaped.replaceAll('"', '""')}"` : escaped;
  }

  function decodeText(bytes) {
    const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8";
    try {
      return new TextDecoder(encoding, { fatal: true }).decode(bytes);
    } catch {
      return new TextDecoder("windows-1252").decode(bytes);
    }
  }

  function splitRows(text, delimiter) {
    const cellPattern = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${delimiter}\r\n]*))(${delimiter}|\r\n?|\n|$)`, "gy");
    const rows = [[]];
    for (const [, quoted, unquoted, terminator] of text.matchAll(cellPattern)) {
      const cell = (quoted?.replaceAll('""', '"') ?? unquoted).trim().normalize("NFC");
      rows.at(-1).push(cell.startsWith("'") && formulaPattern.test(cell.slice(1)) ? cell.slice(1) : cell);
      if (terminator !== delimiter) rows.push([]);
    }
    return rows;
  }

  return {
    // Excel requires the byte order mark to detect UTF-8.
    formatRows: (rows) => `\ufeff${rows.map((row) => `${row.map(escapeCell).join(",")}\n`).join("")}`,
    // Returns the rows, split at the first delimiter for which a row satisfies `isHeader`, or undefined.
    parseRows(bytes, isHeader) {
      const text = decodeText(bytes);
      return [...",;\t"].map((delimiter) => splitRows(text, delimiter)).find((rows) => rows.some(isHeader));
    },
  };
})();
