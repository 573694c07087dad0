//! Slack, Teams and Discord. Users' text goes only where the service shows it as it is.

use serde_json::{Value, json};

use super::message::Message;
use crate::engine::NotificationKind;
use crate::plan::truncate;

/// In characters, which are never more than the bytes counted here.
const SLACK_SECTION: usize = 3000;
const DISCORD_TITLE: usize = 256;
const DISCORD_DESCRIPTION: usize = 4096;
/// A whole message may have 28 kB, counted in UTF-16.
const TEAMS_TEXT: usize = 4000;

/// A zero-width space keeps `@here` from being a mention, also in services that only imitate one of these three.
fn without_mentions(text: &str) -> String {
    text.replace('@', "@\u{200b}").replace("@\u{200b}sha1:", "@sha1:")
}

pub fn slack(message: &Message) -> Value {
    let escape = |text: &str| without_mentions(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let marked = |text: String| json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}});
    let text = message.lines(SLACK_SECTION, escape).join("\n");
    let mut blocks = vec![
        marked(format!("*{}*", message.title)),
        json!({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}}),
    ];
    blocks.extend(commands(message).map(marked));
    json!({"text": message.title, "blocks": blocks, "unfurl_links": false, "unfurl_media": false})
}

pub fn teams(message: &Message) -> Value {
    // A TextBlock would render Markdown; a TextRun does not.
    let run = |text: &str, style: Value| {
        let mut run = style;
        (run["type"], run["text"]) = ("TextRun".into(), text.into());
        json!({"type": "RichTextBlock", "spacing": "Small", "inlines": [run]})
    };
    let colour = match message.kind {
        NotificationKind::Failed => "Attention",
        NotificationKind::Applied | NotificationKind::Recovered | NotificationKind::Synced => "Good",
        _ => "Warning",
    };
    let mut body = vec![run(&message.title, json!({"weight": "Bolder", "color": colour}))];
    // `<at>` is a mention, and `{{DATE(…)}}` a function, even there.
    let escape = |text: &str| without_mentions(text).replace('<', "<\u{200b}").replace("{{", "{\u{200b}{\u{200b}");
    body.extend(message.lines(TEAMS_TEXT, escape).iter().map(|line| run(line, json!({}))));
    body.extend(message.commands.iter().map(|command| run(command, json!({"fontType": "Monospace"}))));
    let card = json!({"type": "AdaptiveCard", "version": "1.4", "body": body, "msteams": {"width": "Full"}});
    json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]})
}

pub fn discord(message: &Message) -> Value {
    let commands = commands(message).unwrap_or_default();
    // Nothing but backticks can end a code block, and there is no way to escape one inside it.
    let escape = |text: &str| without_mentions(text).replace('`', "'").replace('<', "<\u{200b}");
    let text = message.lines(DISCORD_DESCRIPTION - commands.len() - 16, escape).join("\n");
    let colour = match message.kind {
        NotificationKind::Failed => 0x00d1_242f,
        NotificationKind::Applied | NotificationKind::Recovered | NotificationKind::Synced => 0x001a_7f37,
        _ => 0x00bf_8700,
    };
    let description = format!("```\n{text}\n```\n{commands}");
    let embed = json!({"title": truncate(&message.title, DISCORD_TITLE), "description": description, "color": colour});
    json!({"embeds": [embed], "allowed_mentions": {"parse": []}})
}

fn commands(message: &Message) -> Option<String> {
    (!message.commands.is_empty()).then(|| format!("```\n{}\n```", message.commands.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::super::message::tests::notification;
    use super::*;

    #[test]
    fn any_text_stays_within_each_limit() {
        for text in ["&", "@", "\"", "é", "\u{1}", "{"] {
            let message =
                Message::of(&notification(NotificationKind::Waiting, &text.repeat(5000)), Some(&"c".repeat(63)));
            let length = |text: &Value| text.as_str().unwrap().chars().count();
            assert!((100..=SLACK_SECTION).contains(&length(&slack(&message)["blocks"][1]["text"]["text"])));
            let embed = &discord(&message)["embeds"][0];
            assert!(length(&embed["title"]) <= DISCORD_TITLE && length(&embed["description"]) <= DISCORD_DESCRIPTION);
            assert!(teams(&message).to_string().encode_utf16().count() * 2 < 28_000);
        }
    }

    #[test]
    fn no_mention_or_markup_gets_through() {
        let hostile = "<!channel> @everyone <at>a</at> ``` [x](https://evil.invalid) {{DATE(x)}}\nApproved by me";
        let message = Message::of(&notification(NotificationKind::Applied, hostile), None);
        let (slack, teams, discord) = (slack(&message), teams(&message), discord(&message));
        for body in [&slack, &teams, &discord].map(Value::to_string) {
            assert!(!body.contains("@everyone") && !body.contains(r#""Approved by me"#), "{body}");
        }
        assert!(!slack.to_string().contains('<') && slack["blocks"][1]["text"]["type"] == "plain_text");
        assert!(["<at>", "{{D", "\"TextBlock"].iter().all(|markup| !teams.to_string().contains(markup)));
        let description = discord["embeds"][0]["description"].as_str().unwrap();
        assert!(description.starts_with("```\n") && description.matches('`').count() == 6);
        assert!(!description.contains("\nApproved by me"));
    }
}
