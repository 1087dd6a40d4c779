//! Renders the platform team's Markdown. HTML in it stays text, and it loads nothing from elsewhere.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

fn events(markdown: &str) -> impl Iterator<Item = Event<'_>> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).map(|event| match event
    {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        // The page has its own h1, and levels must not be skipped.
        Event::Start(Tag::Heading { .. }) => Event::Start(Tag::Heading {
            level: HeadingLevel::H2,
            id: None,
            classes: Vec::new(),
            attrs: Vec::new(),
        }),
        Event::End(TagEnd::Heading(_)) => Event::End(TagEnd::Heading(HeadingLevel::H2)),
        Event::Start(
            Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
        ) => {
            let is_safe = url::Url::parse(&dest_url)
                .map_or(true, |url| ["https", "http", "mailto"].contains(&url.scheme()));
            Event::Start(Tag::Link {
                link_type,
                dest_url: if is_safe { dest_url } else { "".into() },
                title,
                id,
            })
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        other => other,
    })
}

pub fn to_html(markdown: &str) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events(markdown));
    html
}

/// The first paragraph, as plain text.
pub fn summary(markdown: &str) -> String {
    let from_first =
        events(markdown).skip_while(|event| !matches!(event, Event::Start(Tag::Paragraph | Tag::Item)));
    let paragraph =
        from_first.take_while(|event| !matches!(event, Event::End(TagEnd::Paragraph | TagEnd::Item)));
    let texts = paragraph.filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.into_string()),
        Event::SoftBreak | Event::HardBreak => Some(" ".into()),
        _ => None,
    });
    texts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_scripts_stay_text() {
        assert_eq!(to_html("<script>a</script>"), "<p>&lt;script&gt;a&lt;/script&gt;</p>\n");
        assert_eq!(to_html("[a](JavaScript:alert(1)) <b>"), "<p><a href=\"\">a</a> &lt;b&gt;</p>\n");
        assert_eq!(
            to_html("# A\n![b](https://example.com/b.png)"),
            "<h2>A</h2>\n<p><a href=\"https://example.com/b.png\">b</a></p>\n"
        );
    }

    #[test]
    fn the_summary_is_the_first_paragraph_without_markup() {
        assert_eq!(summary("# Title\nA **fast**\n`cache`.\n\nMore."), "A fast cache.");
    }
}
