//! The table, JSON, CSV and SVG.

use super::*;

fn hostile() -> Figures {
    let names = ["=cmd|'/c,calc'!A1", "</text><script>&\"", "::error::x", "a\x1b]0;t\x07\u{ffff}"];
    reduce(names.map(|name| labelled(name, 10, 11, 1, 1)).concat(), "")
}

#[test]
fn names_stay_text_on_a_terminal() {
    let figures = hostile();
    assert_eq!(figures.broken().len(), 4);
    for line in figures.table().iter().chain(&figures.broken()) {
        assert!(!line.contains(char::is_control) && !line.trim_start().starts_with("::"), "{line:?}");
    }
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let csv = hostile().csv();
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!([&rows[0][5], &rows[1][5]], ["'=cmd|'/c,calc'!A1", "</text><script>&\""]);
}

#[test]
fn names_stay_text_in_the_plot() {
    let svg = hostile().svg("<b>&");
    let document = roxmltree::Document::parse(&svg).unwrap();
    assert!(!document.descendants().any(|node| node.has_tag_name("script") || node.has_tag_name("b")));
    assert!(document.descendants().any(|node| node.text().map(str::trim) == Some("</text><script>&\"")));
}

#[test]
fn the_plot_puts_a_program_on_the_right_side_of_the_bound() {
    let side = |states| {
        let svg = reduce(labelled("a", 10, states, 0, 1), "height = 2").svg("a");
        let document = roxmltree::Document::parse(&svg).unwrap();
        let number = |node: Option<roxmltree::Node<'_, '_>>, name| -> f64 {
            node.unwrap().attribute(name).unwrap().parse().unwrap()
        };
        let bound = document.descendants().find(|node| node.attribute("class") == Some("bound"));
        let point = document.descendants().find(|node| node.has_tag_name("circle"));
        assert_eq!(number(point, "cx"), number(bound, "x1"));
        number(bound, "y1").total_cmp(&number(point, "cy"))
    };
    assert!(side(20).is_lt() && side(30).is_eq() && side(40).is_gt());
}

#[test]
fn the_csv_starts_with_the_columns_of_axiomos() {
    assert_eq!(
        reduce(labelled("copy", 1000, 999, 0, 5586), "").csv(),
        "prog_id,insns,states,cycles,wcet,shape,n,nanoseconds,exec_cycles,fits\n1000,1000,999,,5586,copy,1000,,,14\n"
    );
}
