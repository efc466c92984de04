//! What a random function may declare.

/// In `places` and `words`, `[#8]` stands for an index below 8.
#[derive(Clone)]
pub struct Object {
    pub name: &'static str,
    pub declaration: String,
    /// A value that depends on all of it.
    pub digest: String,
    pub places: Vec<String>,
    /// Those of type `uint`, whose addresses may be taken.
    pub words: Vec<String>,
}

pub const UNSIGNED: [&str; 4] = ["uchar", "ushort", "uint", "ulong"];
/// Their names, and how each is reached.
pub const UNIONS: [(&str, &str); 3] = [("bits", "bits"), ("shared", "shared[lid]"), ("mine", "(*mine)")];

fn object(name: &'static str, declaration: &str, digest: &str, places: &[&str], words: &[&str]) -> Object {
    let [places, words] = [places, words].map(|texts| texts.iter().map(|&text| text.into()).collect());
    Object { name, declaration: declaration.into(), digest: digest.into(), places, words }
}

fn union((name, it): (&'static str, &str), declaration: &str) -> Object {
    Object {
        name,
        declaration: declaration.into(),
        digest: format!("folded({it}.l[0] * 31 + {it}.l[1])"),
        places: ["l[#2]", "i[#4]", "s[#8]", "c[#16]"].map(|view| format!("{it}.{view}")).into(),
        words: vec![format!("{it}.i[#4]")],
    }
}

/// Every function has it.
pub fn base() -> Object {
    object("base", "uint x = in[gid], y = gid;", "x * 7 + y", &["x", "y", "x", "y"], &[])
}

pub fn offered(in_kernel: bool) -> Vec<Object> {
    let scalar = |(at, kind): (u32, &'static str)| {
        let name = &format!("a_{kind}");
        object(
            kind,
            &format!("{kind} {name} = in[gid + {at}] >> {at};"),
            &format!("folded({name})"),
            &[name, name],
            &[],
        )
    };
    let mut objects: Vec<_> = (0..).zip(UNSIGNED).map(scalar).collect();
    objects.extend([
        object(
            "array",
            "uint array[4] = {in[gid], gid, 3, 4};",
            "array[0] + array[1] * 3 + array[2] * 5 + array[3] * 7",
            &["array[#4]", "array[#4]", "((uchar *)array)[#16]", "((ushort *)(array + 1))[#6]"],
            &["array[#4]", "((uint *)((size_t)array + 4))[#3]"],
        ),
        union(UNIONS[0], "Bits bits = ((global const Bits *)in)[gid + 64];"),
        object(
            "record",
            "Record record = {1, in[gid], {2, 3, 4}, 5}, other = {0};",
            "record.tag + record.word + record.halves[0] + record.halves[1] * 3u + record.halves[2] * 5u \
             + folded(record.wide ^ other.wide) + other.word",
            &["record.halves[#3]", "record.tag", "record.wide", "other.word", "*(uchar *)&record"],
            &["record.word"],
        ),
        object(
            "packed",
            "Packed packed = {6, 7, 8};",
            "packed.word + folded(packed.wide)",
            &["packed.word", "packed.wide"],
            &[],
        ),
        object(
            "vector",
            "uint4 vector = vload4(gid, in + 3);",
            "vector.x + vector.y * 3 + vector.z * 5 + vector.w * 7",
            &["vector.x", "vector.w"],
            &[],
        ),
        object(
            "pointer",
            "uint cell = 9, *pointer = &cell;",
            "cell + *pointer * 3",
            &["*pointer"],
            &["cell", "*pointer"],
        ),
        object(
            "cursors",
            "uint small[2] = {1, 2}; Cursor cursors[2] = {{small, 1}, {small + 1, 2}};",
            "small[0] + small[1] * 3 + cursors[1].step",
            &["small[0]"],
            &["small[#2]"],
        ),
    ]);
    if in_kernel {
        objects.push(union(UNIONS[1], "local Bits shared[16]; shared[lid].v = gid;"));
        objects.push(union(UNIONS[2], "global Bits *mine = (global Bits *)out + gid;"));
    }
    objects
}
