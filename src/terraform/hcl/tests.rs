use proptest::prelude::*;

use super::*;

fn outline(source: &str) -> Outline {
    Outline::of("main.tf", source.as_bytes())
}

#[test]
fn a_backend_counts_only_where_tofu_would_see_one() {
    for source in [
        "terraform {\n  backend \"s3\" {}\n}",
        "\u{feff}terraform {\r\n  required_version = \">= 1\"\r\n  cloud {\r\n  }\r\n}\r\n",
        "locals {\n  a = <<-EOT\n    }} \"\n  EOT\n  b = \"${join(\"}\", [])}\"\n}\nterraform {\n backend gcs {}\n}",
    ] {
        assert!(outline(source).has_backend, "{source}");
    }
    for source in [
        "terraform {\n  # backend \"s3\" {}\n  /*\n  backend \"s3\" {}\n  */\n}",
        "data \"terraform_remote_state\" \"a\" {\n  backend = \"s3\"\n}",
        "locals {\n  a = <<EOT\n}\nterraform {\n  backend \"s3\" {}\n}\nEOT\n}",
    ] {
        assert!(!outline(source).has_backend, "{source}");
    }
    assert!(Outline::of("a.tf.json", br#"{"terraform": [{"backend": {"s3": {}}}]}"#).has_backend);
}

#[test]
fn the_workspace_is_replaced_in_code_only() {
    let source = "# terraform.workspace\na = \"terraform.workspace $${tofu.workspace} ${terraform.workspace}\"\n\
                  b = m[tofu.workspace].terraform.workspace\nc = <<E\n%{ if terraform.workspace == \"x\" }y%{ endif }\nE\n";
    let expected = "# terraform.workspace\na = \"terraform.workspace $${tofu.workspace} ${\"prod\"}\"\n\
                    b = m[\"prod\"].terraform.workspace\nc = <<E\n%{ if \"prod\" == \"x\" }y%{ endif }\nE\n";
    let replaced = with_workspace(source, "prod").replace("(tofu.", "(terraform.");
    assert_eq!(replaced.replace(r#"(terraform.workspace == "" ? "prod" : "prod")"#, "\"prod\""), expected);
}

#[test]
fn only_providers_modules_and_the_backend_concern_init() {
    let with = |source: &str, size: &str, kind: &str| {
        let text =
            format!("module \"m\" {{\n source = \"{source}\"\n size = {size}\n}}\nresource \"{kind}\" \"a\" {{}}\n");
        outline(&text).requirements
    };
    assert_eq!(with("./a", "1", "local_file"), with("./a", "2", "local_sensitive_file"));
    assert_ne!(with("./a", "1", "local_file"), with("./b", "1", "local_file"));
    assert_ne!(with("./a", "1", "local_file"), with("./a", "1", "random_id"));
}

#[test]
fn structured_variables_are_known() {
    let found =
        outline("variable \"a\" { type = list(string) }\nvariable \"b\" {\n type = string\n}\nvariable \"c\" {}");
    assert_eq!(Vec::from_iter(found.structured), ["a"]);
}

proptest! {
    #[test]
    fn any_text_is_read_without_a_panic(source in r#"(terraform|module|path\.module|<<-?E|\nE|/\*|[$%]\{|[\]\[{}()"\\\n#=é ]){0,40}"#) {
        outline(&source);
        prop_assert_eq!(with_workspace(&source, "w"), source);
    }
}
