//! Files as people save them, read as kubectl reads them.

use std::fs;

use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::support::{manifests::*, *};

#[test]
fn scalars_anchors_and_merges_give_what_kubectl_sends() {
    let scalars = "0644|0o17|0x1F|0b101|-0644|089|1_000|+12|1e3|1.50|.5|5.|1e-3|-0|1234e567|12e34|9223372036854775807|\
        yes|No|on|OFF|y|N|yEs|tRUE|True|~|null|NULL|nUll||'004'|\"yes\"|=|2024-01-02|2024-01-02T03:04:05Z|1:30|1.2.3|\
        0x|-|+|_1|.|1e|0.1e+2|!!str 12|!!int \"12\"|!!float 1|!!binary aGk=|!custom 12|é ü|a #comment|\"a\\tb\\u00e9\"";
    let values: String = scalars.split('|').enumerate().map(|(index, text)| format!("  v{index}: {text}\n")).collect();
    let text = format!(
        "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: w\nspec:\n{}  9000: port\n  on: key\n  010: octal\n  \
         base: &base {{a: 1, b: 2}}\n  other: &other {{b: 3, c: 4}}\n  alias: *base\n  after:\n    <<: *base\n    a: 9\n  \
         before:\n    a: 9\n    <<: *base\n  several:\n    <<: [*base, *other]\n  folded: >\n    a\n    b\n  kept: |+\n    a\n\n",
        values.replace(": -\n", ": '-'\n")
    );
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("w.yaml");
    fs::write(&file, text).unwrap();
    let parse = |ran: Ran| serde_json::from_str::<Value>(&ran.ok()).unwrap();
    let theirs = parse(run(command("kubectl").args(["annotate", "--local", "-o", "json", "a=b", "-f"]).arg(&file)));
    let ours = parse(run(command(MOORLINE).args(["render", "-o", "json"]).arg(&file)));
    assert_eq!(ours["items"][0]["spec"], theirs["spec"]);

    // What `render` prints as YAML reads back as the same values.
    fs::write(&file, run(command(MOORLINE).arg("render").arg(&file)).ok()).unwrap();
    let again = parse(run(command("kubectl").args(["annotate", "--local", "-o", "json", "a=b", "-f"]).arg(&file)));
    assert_eq!(again["spec"], theirs["spec"]);
}

/// YAML text, in block and flow style, with scalars that look like other types. `\n` stands for a new line at the same depth.
fn node() -> impl Strategy<Value = String> {
    let scalar = prop_oneof![
        "[-+]?[0-9][0-9_]{0,6}(\\.[0-9]{0,3})?([eE][-+]?[0-9])?",
        "[-+]?0[xob]?[0-9a-f]{1,5}",
        "[yYnN]|[yY][eE][sS]|[nN][oO]|[oO][nN]|[oO]ff|[tT](rue|RUE)|[fF]alse|[nN](ull|ULL)",
        "[0-9]{1,4}[-.][0-9]{2}[-.][0-9]{2}",
        "[a-zé~=/_]#?[a-z0-9é ./=-]{0,8}[a-z]",
        "'[a-z0-9 :#\"]{0,6}'",
        r#""([a-z0-9 :#']|\\n|\\t|\\u00e9){0,6}""#,
    ];
    let flow = scalar.prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(", "))),
            prop::collection::vec(inner, 0..3).prop_map(|items| format!(
                "{{{}}}",
                Vec::from_iter(items.iter().enumerate().map(|(key, item)| format!("k{key}: {item}"))).join(", ")
            )),
        ]
    });
    let block =
        ("[|>][-+]?", "[a-z]{1,4}(\n ?[a-z:#]{0,4}){0,3}").prop_map(|(style, lines)| format!("{style}\n{lines}"));
    prop_oneof![4 => flow, 1 => block].prop_recursive(3, 12, 3, |inner| {
        (prop::collection::vec(inner, 1..4), any::<bool>()).prop_map(|(items, is_list)| {
            let entry = |(key, item): (usize, &String)| {
                format!(
                    "\n{} {}",
                    if is_list { "-".to_owned() } else { format!("k{key}:") },
                    item.replace('\n', "\n  ")
                )
            };
            items.iter().enumerate().map(entry).collect()
        })
    })
}

#[test]
fn any_document_gives_what_kubectl_sends() {
    let seed = std::env::var("MOORLINE_TEST_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    let (mut runner, strategy) =
        (TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() }), node());
    let nodes: Vec<_> =
        (0..1000 * seed).map(|_| strategy.new_tree(&mut runner).unwrap().current().replace('\n', "\n  ")).collect();
    let document = |(index, node): (usize, &String)| {
        format!("---\napiVersion: a.test/v1\nkind: A\nspec: {node}\nmetadata: {{name: a{index}}}\n")
    };
    let (directory, repo) = Repo::scratch();
    repo.write("all.yaml", nodes.iter().enumerate().map(document).collect::<String>());
    let theirs = run(command("kubectl")
        .args(["annotate", "--local", "-o", "json", "a=b", "-f"])
        .arg(directory.path().join("repo/all.yaml")))
    .ok();
    let theirs: Vec<Value> = serde_json::Deserializer::from_str(&theirs).into_iter().map(Result::unwrap).collect();
    let ours: Value = serde_json::from_str(&repo.moorline("render -o json all.yaml").ok()).unwrap();
    assert_eq!(theirs.len(), nodes.len());
    for (index, node) in nodes.iter().enumerate() {
        assert_eq!(ours["items"][index]["spec"], theirs[index]["spec"], "{node}");
    }
}

#[test]
fn however_a_file_is_saved_the_objects_are_the_same_with_and_without_kustomize() {
    let clean = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    café\n    two\n---\n"
        .to_owned()
        + &config_map("b", "1").to_string();
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let saved = [
        ("a.yaml", clean.clone().into_bytes()),
        ("a.yaml", format!("\u{feff}{clean}").into()),
        ("a.yaml", utf16(u16::to_le_bytes)),
        ("a.yaml", utf16(u16::to_be_bytes)),
        ("a.yaml", clean.replace('\n', "\r\n").into()),
        ("a.yaml", format!("---\n---\n# only a comment\n---\n{clean}\n---\n").into()),
        ("Mon Café/A.YML", clean.clone().into()),
    ];
    let results = saved.map(|(name, bytes)| {
        let (_directory, repo) = Repo::scratch();
        fs::write(repo.write(name, "").0.join(name), bytes).unwrap();
        let plain = repo.moorline("render -o json .").ok();
        [
            plain,
            repo.write("kustomization.yaml", format!("\u{feff}resources:\r\n- {name}\r"))
                .moorline("render -o json .")
                .ok(),
        ]
    });
    assert_has(&results[0][0], r"café\ntwo\n");
    results.as_flattened().iter().for_each(|result| assert_eq!(*result, results[0][0]));
}
