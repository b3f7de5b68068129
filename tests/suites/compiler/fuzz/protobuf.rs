//! Damage to a protobuf message, which keeps its lengths right.

use fastrand::Rng;

/// The wire types, which are the low three bits of a field's key.
const VARINT: u64 = 0;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

/// Numbers at which arithmetic tends to go wrong.
#[rustfmt::skip]
const EDGES: [i64; 16] =
    [0, 0, 1, 2, 3, 7, 9, -1, -1, -2, -9, 1 << 20, 1 << 31, 1 << 40, i64::MAX, i64::MIN];

#[derive(Clone)]
enum Content {
    Integer(u64),
    Float(f32),
    Bytes(Vec<u8>),
    Message(Vec<Field>),
}

#[derive(Clone)]
struct Field {
    number: u64,
    content: Content,
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    // Each byte holds seven bits, the lowest first.
    let digits = bytes.split_off(..length)?.iter().map(|byte| u64::from(byte & 0x7f));
    Some(digits.rev().fold(0, |value, digit| value << 7 | digit))
}

fn put_varint(mut value: u64, bytes: &mut Vec<u8>) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(u8::is_ascii_graphic)
}

/// With no schema, bytes are taken for a message if they read as one, and aren't text.
fn decode(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = take_varint(&mut bytes).filter(|key| key >> 3 > 0)?;
        let content = match key & 7 {
            VARINT => Content::Integer(take_varint(&mut bytes)?),
            FIXED32 => Content::Float(f32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?)),
            DELIMITED => {
                let length = take_varint(&mut bytes)? as usize;
                let inner = bytes.split_off(..length)?;
                match decode(inner) {
                    Some(message) if !is_text(inner) => Content::Message(message),
                    _ => Content::Bytes(inner.into()),
                }
            }
            _ => return None,
        };
        fields.push(Field { number: key >> 3, content });
    }
    Some(fields)
}

fn encode(fields: &[Field]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for Field { number, content } in fields {
        match content {
            Content::Integer(value) => {
                put_varint(number << 3 | VARINT, &mut bytes);
                put_varint(*value, &mut bytes);
            }
            Content::Float(value) => {
                put_varint(number << 3 | FIXED32, &mut bytes);
                bytes.extend(value.to_le_bytes());
            }
            Content::Bytes(inner) => put_delimited(*number, inner, &mut bytes),
            Content::Message(inner) => put_delimited(*number, &encode(inner), &mut bytes),
        }
    }
    bytes
}

fn put_delimited(number: u64, content: &[u8], bytes: &mut Vec<u8>) {
    put_varint(number << 3 | DELIMITED, bytes);
    put_varint(content.len() as u64, bytes);
    bytes.extend(content);
}

/// A field at any depth of a message.
struct Found {
    field: Field,
    /// Its position among its siblings, after that of each message that it lies in.
    positions: Vec<usize>,
    /// The field numbers along the same way. They say what kind of thing it is.
    numbers: Vec<u64>,
}

/// Adds these fields to `all`, each after those within it.
fn list(fields: &[Field], positions: &[usize], numbers: &[u64], all: &mut Vec<Found>) {
    for (position, field) in fields.iter().enumerate() {
        let positions = [positions, &[position]].concat();
        let numbers = [numbers, &[field.number]].concat();
        if let Content::Message(inner) = &field.content {
            list(inner, &positions, &numbers, all);
        }
        all.push(Found { field: field.clone(), positions, numbers });
    }
}

/// The fields of the message that these positions lead to.
fn fields_at<'a>(mut fields: &'a mut Vec<Field>, positions: &[usize]) -> &'a mut Vec<Field> {
    for &position in positions {
        let Content::Message(inner) = &mut fields[position].content else {
            unreachable!("only a message has fields")
        };
        fields = inner;
    }
    fields
}

/// A message after one to three edits. Any of `words` may be put in place of a string.
pub(super) fn damage(rng: &mut Rng, bytes: &[u8], words: &[String]) -> Vec<u8> {
    let mut top = decode(bytes).unwrap();
    for _ in 0..rng.choice([1, 1, 2, 3]).unwrap() {
        let mut all = Vec::new();
        list(&top, &[], &[], &mut all);
        let Some(target) = rng.choice(&all) else { break };
        // Another field of the same kind is well formed in this one's place.
        let alike: Vec<_> = all.iter().filter(|other| other.numbers == target.numbers).collect();
        let like = &rng.choice(alike).unwrap().field;
        let (&at, above) = target.positions.split_last().unwrap();
        let siblings = fields_at(&mut top, above);
        match rng.u8(..8) {
            0 => _ = siblings.remove(at),
            1 => siblings.insert(at, like.clone()),
            2 | 3 => siblings[at] = like.clone(),
            _ => siblings[at].content = changed(rng, target.field.content.clone(), words),
        }
    }
    encode(&top)
}

fn changed(rng: &mut Rng, content: Content, words: &[String]) -> Content {
    let edge = rng.choice(EDGES).unwrap();
    match content {
        Content::Integer(old) => Content::Integer(
            rng.choice([edge as u64, edge as u64, old.wrapping_add(1), old.wrapping_sub(1)])
                .unwrap(),
        ),
        Content::Float(old) => {
            Content::Float(rng.choice([0.0, -old, 1e30, f32::INFINITY, f32::NAN]).unwrap())
        }
        Content::Bytes(name) if is_text(&name) => {
            let word = rng.choice(words).unwrap().as_str();
            Content::Bytes(
                rng.choice([word, word, word, "", "a`\n\\é", &edge.to_string()]).unwrap().into(),
            )
        }
        // Raw data is often a shape, or axes.
        Content::Bytes(mut data) if data.len().is_multiple_of(8) => {
            let at = 8 * rng.usize(..data.len() / 8);
            data[at..at + 8].copy_from_slice(&edge.to_le_bytes());
            Content::Bytes(data)
        }
        Content::Bytes(data) => Content::Bytes(super::damage_bytes(rng, data)),
        Content::Message(mut fields) => {
            rng.shuffle(&mut fields);
            Content::Message(fields)
        }
    }
}
