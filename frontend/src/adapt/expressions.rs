//! Older versions fold any arithmetic on a variable's address, such as `(size_t)table & 15`, into a constant. This
//! makes instructions of it again, at the start of the function, from where they reach every use.

use super::{find_outside_brackets, punctuation};

/// The operations that clang 22 no longer has in constants.
const PAIRS: [&str; 8] = ["mul", "shl", "lshr", "ashr", "and", "or", "icmp", "fcmp"];
const OTHERS: &str =
    "zext sext fptrunc fpext fptoui fptosi uitofp sitofp select extractelement insertelement shufflevector";
/// Those that it has, which must move only if an operand has.
const LASTING_PAIRS: [&str; 3] = ["add", "sub", "xor"];
const LASTING: [&str; 6] = ["getelementptr", "addrspacecast", "ptrtoint", "inttoptr", "bitcast", "trunc"];
/// What may stand between an operation and its operands.
const MODIFIERS: &str =
    "inbounds nuw nsw exact eq ne ugt uge ult ule sgt sge slt sle oeq ogt oge olt ole one ord ueq une uno";
const HOISTED: &str = "%constant.";

pub(super) fn hoist(module: &str) -> String {
    let (mut text, mut lines) = (String::with_capacity(module.len()), module.lines());
    while let Some(line) = lines.next() {
        text.extend([line, "\n"]);
        if line.starts_with("define ") {
            let (mut hoisted, mut body) = (Vec::new(), String::new());
            for line in lines.by_ref().take_while(|line| *line != "}") {
                rewrite(line, &mut body, &mut hoisted);
            }
            text.extend(hoisted);
            text.extend([&body, "}\n"]);
        }
    }
    text
}

fn rewrite(line: &str, body: &mut String, hoisted: &mut Vec<String>) {
    let (mut copied, mut open) = (0, Vec::new());
    let has_expression = line.contains(" (");
    for (at, byte) in punctuation(line).take_while(|_| has_expression).filter(|(_, byte)| *byte != b',') {
        body.push_str(&line[copied..=at]);
        copied = at + 1;
        if b"([{<".contains(&byte) {
            open.push((body.len() - 1, byte));
        } else if let Some((start, b'(')) = open.pop()
            // A vector or a structure can hold only constants. Square brackets are a phi's.
            && open.iter().all(|(_, outer)| b"([".contains(outer))
            && let Some((start, instruction)) = instruction(&body[..start], &body[start + 1..body.len() - 1])
        {
            let name = format!("{HOISTED}{}", hoisted.len());
            hoisted.push(format!("  {name} = {instruction}\n"));
            body.replace_range(start.., &name);
        }
    }
    body.extend([&line[copied..], "\n"]);
}

/// If `before` ends with an operation that must move: where that starts, and the instruction for it.
fn instruction(before: &str, operands: &str) -> Option<(usize, String)> {
    let mut words = before.strip_suffix(' ')?.rsplit(' ');
    let name = words.find(|word| !MODIFIERS.split(' ').any(|modifier| modifier == *word))?;
    let is_lasting = LASTING.contains(&name) || LASTING_PAIRS.contains(&name);
    let is_gone = PAIRS.contains(&name) || OTHERS.split(' ').any(|other| other == name);
    if !(is_gone || is_lasting && operands.contains(HOISTED)) {
        return None;
    }
    let start = before.rfind(&format!(" {name} "))? + 1;
    if !PAIRS.contains(&name) && !LASTING_PAIRS.contains(&name) {
        return Some((start, [&before[start..], operands].concat()));
    }
    // An instruction names the type of its two operands only once.
    let (left, right) = operands.split_at(find_outside_brackets(operands, b',')?);
    let ends = [(", <", "> "), (", ptr addrspace(", ") "), (", ", " ")];
    let (rest, end) = ends.into_iter().find_map(|(start, end)| Some((right.strip_prefix(start)?, end)))?;
    Some((start, format!("{}{left}, {}", &before[start..], rest.split_once(end)?.1)))
}
