//! How large JSON is once it is parsed. A parsed value takes about a hundred times the memory of a digit in its text.

use serde_json::Value;

/// The most keys and values in what a caller sends.
pub const MAX_NODES: usize = 20_000;
const BYTES_PER_NODE: usize = 100;

/// Counts the keys and values of JSON text without building them. An empty list or object counts twice.
pub fn count_nodes(json: &[u8]) -> usize {
    let (mut count, mut is_in_string, mut is_escaped) = (1, false, false);
    for byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b',' | b':' | b'[' | b'{' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// An estimate of the memory that a value takes, in bytes.
pub fn footprint(value: &Value) -> usize {
    let content = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(footprint).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| BYTES_PER_NODE + key.len() + footprint(value)).sum()
        }
        _ => 0,
    };
    BYTES_PER_NODE + content
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_in_text_is_not_counted() {
        assert_eq!(count_nodes(br#"{"a": [1, "2,\",[", "\\"], "b": null}"#), 8);
    }
}
