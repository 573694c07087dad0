use super::*;

/// Has the first document of `before` say what that of `after` says.
#[track_caller]
fn assert_becomes(before: &str, after: &str) {
    let wanted = documents(after).unwrap().remove(0).1;
    assert_eq!(rewrite(before, 0, &[wanted], &[("old", "new")]).as_deref(), Some(after));
}

#[test]
fn scalars_keep_their_quotes_comments_and_spacing() {
    assert_becomes("# é\na:   x/v1  # why\n\nb: 'x'\nc: \"x\"\n", "# é\na:   y.z/v1  # why\n\nb: 'y'\nc: \"y\"\n");
    assert_becomes("a: x", "a: \"on\"");
    assert_becomes("\u{feff}a: x\r\nb:\r\n  c: 1\r\n", "\u{feff}a: y1\r\nb:\r\n  c: 1\r\n  d: 2\r\n");
    assert_becomes("old: # kept\n- 1\n", "new: # kept\n- 1\n");
}

#[test]
fn what_goes_leaves_its_comments() {
    assert_becomes("a:\n  b: 1 # one\n  c:\n  - x\n  # two\n  - y\n  d: 1\n", "a:\n  # one\n  # two\n  d: 1\n");
    assert_becomes("a: 1\nb: |\n  # text\n\n  more\n\n# of c\nc: 1", "a: 1\n\n# of c\nc: 1");
    assert_becomes(
        "l:\n  - a: 1 # one\n    b: 2\n  - kind: x\n  - kind: z\n",
        "l:\n  - # one\n    b: 2\n  - kind: z\n",
    );
    assert_becomes("a:\n  b: 1 # one\nc: 1\n", "# one\na: {}\nc: 1\n");
    assert_becomes("a: 1\nb: 2\n", "b: 2\n");
}

#[test]
fn flow_style_and_json_stay_so() {
    assert_becomes("a: {b: 1, c: [1, 2], d: 3}\n", "a: {c: [1], \"e\": \"x\"}\n");
    assert_becomes("{\n  \"a\": \"x\",\n  \"b\": 1,\n  \"c\": 2\n}\n", "{\n  \"a\": \"y\",\n  \"c\": 2\n}\n");
}

#[test]
fn text_in_a_block_keeps_its_header_and_indentation() {
    assert_becomes("- patch: |- # why\n      a: 1\n      b: 2\n  x: 1\n", "- patch: |- # why\n      a: 2\n  x: 1\n");
    assert_becomes("l:\n- |\n  - op: a\n  - op: b\n- x\n", "l:\n- |\n  - op: b\n- x\n");
}

#[test]
fn a_block_at_the_very_end_neither_gains_nor_loses_its_line_break() {
    assert_becomes("a:\n  b:\n    c: |\n      text", "a:\n  d: 1\n  b:\n    c: |\n      text");
    assert_becomes("a: |\n  text\nb: 1", "a: |\n  text\n");
}

#[test]
fn an_alias_outlives_its_anchor_and_a_merged_key_is_overridden() {
    assert_becomes("a: &t 10m\nb: *t\n", "b: \"10m\"\n");
    assert_becomes("a: &m\n  x: 1\nb:\n  <<: *m\n", "a: &m\n  x: 1\nb:\n  <<: *m\n  x: 2\n");
    assert_eq!(
        rewrite("a: &m {x: 1, z: 1}\nb: {<<: *m}\n", 0, &[json!({"a": {"x": 1, "z": 1}, "b": {"z": 1}})], &[]),
        None
    );
}

#[test]
fn documents_come_and_go_and_the_others_stay() {
    let text = "---\n# nothing\n---\na: 1 # first\n---\nb:   2\n";
    assert_eq!(rewrite(text, 0, &[], &[]).unwrap(), "---\n# nothing\n---\n# first\n---\nb:   2\n");
    let both = rewrite(text, 0, &[json!({"a": 2}), json!({"c": [1]})], &[]).unwrap();
    assert_eq!(both, "---\n# nothing\n---\na: 2 # first\n---\nc:\n- 1\n---\nb:   2\n");
}
