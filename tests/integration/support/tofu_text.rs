//! Compares tofu's own text of a plan with moorline's.

/// The words and numbers of a line, as far as a reader needs them.
fn words(line: &str) -> Vec<&str> {
    let filler =
        ["null", "jsonencode", "EOT", "forces", "replacement", "sensitive", "value", "tolist", "toset", "tomap"];
    let all = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    all.filter(|word| !word.is_empty() && !filler.contains(word)).collect()
}

/// Each line of `theirs` that names a resource or changes something must have its words in what `ours` says of that resource.
pub fn lines_without_counterpart<'a>(theirs: &'a str, ours: &str) -> Vec<&'a str> {
    let section_of = |address: &str| {
        let is_heading = |line: &&str| line.starts_with(|c: char| !c.is_whitespace());
        let mut lines = ours
            .lines()
            .skip(1)
            .skip_while(|line| !(is_heading(line) && format!("{line} ").contains(&format!(" {address} "))));
        let heading = lines.next()?;
        Some(format!("{heading}\n{}", Vec::from_iter(lines.take_while(|line| !is_heading(line))).join("\n")))
    };
    let (mut section, mut lost) = (None, Vec::new());
    for line in theirs.lines() {
        if let Some(heading) =
            line.trim_start().strip_prefix("# ").filter(|heading| !heading.starts_with('(') && !line.starts_with("   "))
        {
            let address =
                heading.split_once(" has moved to ").map_or(heading, |(_, new)| new).split(' ').next().unwrap();
            // What has changed outside tofu is listed first, whether or not the plan is about it.
            let is_history = heading.ends_with("has changed") || heading.ends_with("has been deleted");
            section = section_of(address).filter(|_| !is_history);
            lost.extend((section.is_none() && !is_history).then_some(line));
        } else if line == "Changes to Outputs:" {
            section = section_of("outputs");
            lost.extend(section.is_none().then_some(line));
        } else if let Some(section) = &section
            && let Some(change) = ["+ ", "- ", "~ "].iter().find_map(|mark| line.trim_start().strip_prefix(mark))
        {
            // An opening bracket has its counterpart in the lines below it, and an empty value needs none.
            let is_empty = ["{", "[", "(", "\"\"", "[]", "{}", "\"\" -> null", "[] -> null", "{} -> null"]
                .iter()
                .any(|end| change.ends_with(end));
            // tofu removes and adds the whole item of a set if one of its empty values is written in another way.
            let is_kept = ["+", "-"].iter().all(|mark| theirs.contains(&format!("{mark} {change}\n")));
            if !is_empty && !is_kept && !words(change).iter().all(|word| section.contains(word)) {
                lost.push(line);
            }
        }
    }
    lost
}

#[test]
fn a_lost_resource_or_value_is_noticed() {
    let theirs = "  # a.b will be updated in-place\n      ~ port = 1 -> 2\n  # a.c will be created\n";
    assert_eq!(lines_without_counterpart(theirs, "plan\n~ update a.b\n    ~ port: 1 -> 2\n+ create a.c\n").len(), 0);
    assert_eq!(lines_without_counterpart(theirs, "plan\n~ update a.b\n    ~ port: 1 -> 3\n").len(), 2);
}
