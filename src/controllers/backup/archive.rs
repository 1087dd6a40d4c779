//! Adapts a dump to the database that it is restored into, by editing its table of contents on the way to `pg_restore`.
//!
//! `pg_restore` has no option for any of these, and restoring through `psql` would let a dump run shell commands:
//!
//! - It empties `search_path`, so a function that calls another without a schema name fails as soon as a check, an index
//!   or a generated column uses it.
//! - A row security policy names roles, and the new database has another owner.
//! - It restores all privileges or none. The grants name other roles, but a function that was closed to `PUBLIC` must stay so.
//! - It refuses the format of a newer `pg_dump`, even for a dump of an old server.
//!
//! This reads `pg_dump`'s custom format, versions 1.14 to 1.16. The data follows the table of contents, and is not touched.

use std::{ops::Range, sync::LazyLock};

use postgres_protocol::escape::{escape_identifier, escape_literal};
use regex::bytes::{Captures, Regex};

const MAGIC: &[u8] = b"PGDMP\x01";
/// The format's minor versions. `pg_dump` 16 added the compression algorithm, and 17 each entry's kind of relation.
const OLDEST: u8 = 14;
const WITH_ALGORITHM: u8 = 15;
const WITH_RELATION_KIND: u8 = 16;
/// Bounds the search path of a database that has a schema for each of its customers.
const MAX_SCHEMAS: usize = 100;
const IDENTIFIER: &str = r#"(?:"(?:[^"]|"")*"|[^\s".,;]+)"#;

/// The database that a dump is restored into.
pub struct Destination<'a> {
    /// The major version of `pg_restore`.
    pub client_version: u32,
    /// The search path that the dumped database had.
    pub search_path: &'a str,
    /// Every role on the server.
    pub roles: &'a [String],
    /// Takes the place of a role that no longer exists, so that a policy is kept and applies to nobody.
    pub stand_in: &'a str,
}

/// Adapts the start of a dump. Returns `None` if `start` ends before the table of contents does, or is in another format.
pub fn adapt(start: &[u8], destination: &Destination) -> Option<Vec<u8>> {
    let mut reader = Reader { bytes: start, position: 0, edits: Vec::new() };
    let header = reader.take(MAGIC.len() + 5)?;
    // After the minor version come the revision, the sizes of an integer and of an offset, and the format.
    let Some(&[version @ OLDEST..=WITH_RELATION_KIND, _, 4, 8, 1]) = header.strip_prefix(MAGIC) else {
        return None;
    };
    let readable = match destination.client_version {
        ..=15 => OLDEST,
        16 => WITH_ALGORITHM,
        _ => WITH_RELATION_KIND,
    };
    let versions = Versions { own: version, wanted: version.min(readable) };
    reader.edits.push((MAGIC.len()..MAGIC.len() + 1, vec![versions.wanted]));
    let owner = reader.header(versions)?;

    let mut schemas = vec![destination.search_path.to_owned(), "public".into()];
    let mut search_path = None;
    for _ in 0..reader.integer()? {
        let Entry { kind, name, definition, definition_at } = reader.entry(versions)?;
        match kind {
            b"SEARCHPATH" => search_path = Some(definition_at),
            // A comment stands for `public`, which exists already. pg_restore 14 would try to create it.
            b"SCHEMA" if definition.starts_with(b"--") => {
                reader.edits.push((definition_at, encode_text(b"")))
            }
            b"SCHEMA" if schemas.len() < MAX_SCHEMAS => {
                schemas.push(escape_identifier(&String::from_utf8_lossy(name)))
            }
            b"POLICY" => reader
                .edits
                .push((definition_at, encode_text(&with_new_roles(definition, owner, destination)))),
            b"ACL" | b"DEFAULT ACL" => {
                reader.edits.push((definition_at, encode_text(&function_revocations(definition))))
            }
            _ => {}
        }
    }
    // An application may have set a search path of its own, so the other schemas follow the default ones.
    let statement = format!(
        "SELECT pg_catalog.set_config('search_path', {}, false);\n",
        escape_literal(&schemas.join(", "))
    );
    reader.edits.extend(search_path.map(|at| (at, encode_text(statement.as_bytes()))));
    Some(reader.edited())
}

/// A `CREATE POLICY` statement, for the new owner in place of `owner`.
fn with_new_roles(statement: &[u8], owner: &[u8], destination: &Destination) -> Vec<u8> {
    static ROLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?-u){IDENTIFIER}")).expect("it is valid"));
    static POLICY: LazyLock<Regex> = LazyLock::new(|| {
        let start = format!(
            r"CREATE POLICY {IDENTIFIER} ON {IDENTIFIER}\.{IDENTIFIER}(?: AS RESTRICTIVE)?(?: FOR [A-Z]+)? TO "
        );
        Regex::new(&format!("(?-u)^({start})({IDENTIFIER}(?:, {IDENTIFIER})*)")).expect("it is valid")
    });
    let new_role = |found: &Captures| {
        let is_named =
            |role: &str| found[0] == *role.as_bytes() || found[0] == *escape_identifier(role).as_bytes();
        if is_named(&String::from_utf8_lossy(owner)) {
            b"CURRENT_USER".to_vec()
        } else if destination.roles.iter().any(|role| is_named(role)) {
            found[0].to_vec()
        } else {
            escape_identifier(destination.stand_in).into_bytes()
        }
    };
    POLICY
        .replace(statement, |found: &Captures| [&found[1], &ROLE.replace_all(&found[2], &new_role)].concat())
        .into()
}

/// Of these statements, the ones that close functions to `PUBLIC`. A default then applies to the new owner.
fn function_revocations(statements: &[u8]) -> Vec<u8> {
    static REVOCATION: LazyLock<Regex> = LazyLock::new(|| {
        let default = format!("(ALTER DEFAULT PRIVILEGES )FOR ROLE {IDENTIFIER} ");
        let revocation = r#"REVOKE ALL ON (?:FUNCTION|PROCEDURE)(?:"[^"]*"|[^";])* FROM PUBLIC;\n"#;
        Regex::new(&format!("(?m-u)^(?:{default})?({revocation})")).expect("it is valid")
    });
    let mut kept = Vec::new();
    REVOCATION.captures_iter(statements).for_each(|found| found.expand(b"$1$2", &mut kept));
    kept
}

#[derive(Clone, Copy)]
struct Versions {
    own: u8,
    wanted: u8,
}

struct Entry<'a> {
    kind: &'a [u8],
    name: &'a [u8],
    /// The SQL that creates the object.
    definition: &'a [u8],
    definition_at: Range<usize>,
}

struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
    /// The ranges to replace, each with its new content.
    edits: Vec<(Range<usize>, Vec<u8>)>,
}

impl<'a> Reader<'a> {
    /// Reads the rest of the header. Returns the name of the dumped database, which is its owner's too.
    fn header(&mut self, versions: Versions) -> Option<&'a [u8]> {
        let compression = self.position;
        if versions.own < WITH_ALGORITHM {
            self.integer()?;
        } else if let [algorithm] = self.take(1)?
            && versions.wanted < WITH_ALGORITHM
        {
            // The older format has a gzip level instead, where -1 is the default and 0 is none.
            let level = if *algorithm == 0 { [0; 5] } else { [1, 1, 0, 0, 0] };
            self.edits.push((compression..self.position, level.into()));
        }
        // The time of the dump.
        self.take(7 * 5)?;
        let database = self.text()?;
        // The versions of the server and of pg_dump.
        self.skip_texts(2)?;
        Some(database)
    }

    fn entry(&mut self, versions: Versions) -> Option<Entry<'a>> {
        // Its id, whether it has data, and two OIDs.
        self.take(2 * 5)?;
        self.skip_texts(2)?;
        let name = self.text()?;
        let kind = self.text()?;
        // Its section.
        self.integer()?;
        let start = self.position;
        let definition = self.text()?;
        let definition_at = start..self.position;
        // The statements that drop it and copy its data, and its schema, tablespace and access method.
        self.skip_texts(5)?;
        if versions.own >= WITH_RELATION_KIND {
            let start = self.position;
            self.integer()?;
            if versions.wanted < WITH_RELATION_KIND {
                self.edits.push((start..self.position, Vec::new()));
            }
        }
        // Its owner, an unused flag, and its dependencies, which end with a null.
        self.skip_texts(2)?;
        while !self.text()?.is_empty() {}
        // The offset of its data, which pg_restore ignores when it reads from a pipe.
        self.take(1 + 8)?;
        Some(Entry { kind, name, definition, definition_at })
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.position..self.position.checked_add(length)?)?;
        self.position += length;
        Some(taken)
    }

    /// An integer is a sign and four bytes. A negative one reads as zero, since it only marks a null.
    fn integer(&mut self) -> Option<usize> {
        let (sign, digits) = self.take(5)?.split_first()?;
        if *sign == 0 { u32::from_le_bytes(digits.try_into().ok()?).try_into().ok() } else { Some(0) }
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.integer()?;
        self.take(length)
    }

    fn skip_texts(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| self.text().map(drop))
    }

    fn edited(mut self) -> Vec<u8> {
        self.edits.sort_by_key(|(range, _)| range.start);
        let mut edited = Vec::with_capacity(self.bytes.len());
        let mut copied = 0;
        for (range, content) in self.edits {
            edited.extend(&self.bytes[copied..range.start]);
            edited.extend(content);
            copied = range.end;
        }
        edited.extend(&self.bytes[copied..]);
        edited
    }
}

fn encode_text(text: &[u8]) -> Vec<u8> {
    [&[0][..], &u32::try_from(text.len()).unwrap_or(u32::MAX).to_le_bytes(), text].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_names_the_new_owner_and_only_roles_that_exist() {
        let roles = ["shop_1".into(), "The \"DBA\"".into()];
        let destination =
            Destination { client_version: 18, search_path: "", roles: &roles, stand_in: "admin" };
        let cases = [
            ("p ON public.t TO shop_1 USING (true);", "p ON public.t TO CURRENT_USER USING (true);"),
            (
                r#""a TO shop_1" ON "x.y".t AS RESTRICTIVE FOR SELECT TO gone, "The ""DBA""", shop_1;"#,
                r#""a TO shop_1" ON "x.y".t AS RESTRICTIVE FOR SELECT TO "admin", "The ""DBA""", CURRENT_USER;"#,
            ),
            ("p ON public.t USING ((note = ' TO shop_1'));", "p ON public.t USING ((note = ' TO shop_1'));"),
        ];
        for (before, after) in cases {
            let changed =
                with_new_roles(format!("CREATE POLICY {before}").as_bytes(), b"shop_1", &destination);
            assert_eq!(String::from_utf8(changed).unwrap(), format!("CREATE POLICY {after}"));
        }
    }

    #[test]
    fn a_short_start_and_another_format_are_not_adapted() {
        let destination = Destination { client_version: 18, search_path: "", roles: &[], stand_in: "admin" };
        assert_eq!(adapt(b"PGDMP\x01\x10\x00\x04\x08\x01\x01", &destination), None);
        let future = b"PGDMP\x01\x63\x00\x04\x08\x01\x01";
        assert_eq!(adapt(future, &destination), None);
    }
}
