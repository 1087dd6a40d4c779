use super::*;
use crate::values::Path;

fn pods() -> Schema {
    let pod = |most: u8| {
        format!(
            "{{type: object, properties: {{cpu: {{type: integer, maximum: {most}}}, image: {{type: string}}}}}}"
        )
    };
    let role = |most| format!("{{type: object, properties: {{pod: {}}}}}", pod(most));
    let roles = format!("{{type: object, properties: {{a: {}, b: {}, c: {}}}}}", role(1), role(1), role(2));
    Schema::of_object(&value(&roles)).unwrap()
}

fn at<'a>(schema: &'a Schema, keys: &[&str]) -> Option<&'a Schema> {
    schema.at(&Path::of(keys).0)
}

#[test]
fn only_equal_properties_share_a_schema() {
    let schema = pods();
    let is_shared = |one, other| std::ptr::eq(at(&schema, one).unwrap(), at(&schema, other).unwrap());
    assert!(is_shared(&["a", "pod"], &["b", "pod"]));
    assert!(is_shared(&["a", "pod", "image"], &["c", "pod", "image"]));
    assert_eq!(at(&schema, &["a", "pod", "cpu"]).unwrap().maximum, Some(1.0));
    assert_eq!(at(&schema, &["c", "pod", "cpu"]).unwrap().maximum, Some(2.0));
}

#[test]
fn removing_a_shared_property_leaves_it_everywhere_else() {
    let original = pods();
    let mut exposed = original.clone();
    exposed.remove(&Path::of(&["a", "pod", "image"]).0);
    assert_eq!(at(&exposed, &["a", "pod", "image"]), None);
    assert!(at(&exposed, &["b", "pod", "image"]).is_some());
    assert_eq!(original, pods());
}
