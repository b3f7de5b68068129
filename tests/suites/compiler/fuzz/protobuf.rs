//! Damage to a protobuf message, which keeps its lengths right.

use fastrand::Rng;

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
    Some(
        bytes
            .split_off(..length)?
            .iter()
            .rev()
            .fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)),
    )
}

fn put_varint(mut value: u64, bytes: &mut Vec<u8>) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

/// With no schema, bytes are taken for a message if they read as one, and aren't text.
fn decode(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = take_varint(&mut bytes).filter(|key| key >> 3 > 0)?;
        let content = match key & 7 {
            0 => Content::Integer(take_varint(&mut bytes)?),
            5 => Content::Float(f32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?)),
            2 => {
                let length = take_varint(&mut bytes)? as usize;
                let inner = bytes.split_off(..length)?;
                let message = decode(inner).filter(|_| !inner.iter().all(u8::is_ascii_graphic));
                message.map_or_else(|| Content::Bytes(inner.into()), Content::Message)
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
        let (wire_type, varint, rest) = match content {
            Content::Integer(value) => (0, Some(*value), Vec::new()),
            Content::Float(value) => (5, None, value.to_le_bytes().into()),
            Content::Bytes(inner) => (2, None, inner.clone()),
            Content::Message(inner) => (2, None, encode(inner)),
        };
        put_varint(number << 3 | wire_type, &mut bytes);
        varint
            .or((wire_type == 2).then_some(rest.len() as u64))
            .into_iter()
            .for_each(|it| put_varint(it, &mut bytes));
        bytes.extend(rest);
    }
    bytes
}

/// A field, the positions that lead to it, and their fields' numbers, which say what kind of thing
/// it is.
type Found = (Field, Vec<usize>, Vec<u64>);

fn list(fields: &[Field], positions: &[usize], numbers: &[u64], all: &mut Vec<Found>) {
    for (position, field) in fields.iter().enumerate() {
        let (positions, numbers) =
            ([positions, &[position]].concat(), [numbers, &[field.number]].concat());
        if let Content::Message(inner) = &field.content {
            list(inner, &positions, &numbers, all);
        }
        all.push((field.clone(), positions, numbers));
    }
}

/// A message after one to three edits. Any of `words` may be put in place of a string.
pub(super) fn damage(rng: &mut Rng, bytes: &[u8], words: &[String]) -> Vec<u8> {
    let mut top = decode(bytes).unwrap();
    for _ in 0..rng.choice([1, 1, 2, 3]).unwrap() {
        let mut all = Vec::new();
        list(&top, &[], &[], &mut all);
        let Some((field, positions, kind)) = rng.choice(&all) else { break };
        let (like, ..) =
            rng.choice(all.iter().filter(|other| other.2 == *kind).collect::<Vec<_>>()).unwrap();
        let (&at, above) = positions.split_last().unwrap();
        let siblings =
            above.iter().fold(&mut top, |fields, &position| match &mut fields[position].content {
                Content::Message(inner) => inner,
                _ => unreachable!("only a message has fields"),
            });
        match rng.u8(..8) {
            0 => _ = siblings.remove(at),
            1 => siblings.insert(at, like.clone()),
            2 | 3 => siblings[at] = like.clone(),
            _ => siblings[at].content = changed(rng, field.content.clone(), words),
        }
    }
    encode(&top)
}

fn changed(rng: &mut Rng, content: Content, words: &[String]) -> Content {
    let edge = rng
        .choice([
            0,
            0,
            1,
            2,
            3,
            7,
            9,
            -1,
            -1,
            -2,
            -9,
            1 << 20,
            1 << 31,
            1 << 40,
            i64::MAX,
            i64::MIN,
        ])
        .unwrap();
    match content {
        Content::Integer(old) => Content::Integer(
            rng.choice([edge as u64, edge as u64, old.wrapping_add(1), old.wrapping_sub(1)])
                .unwrap(),
        ),
        Content::Float(old) => {
            Content::Float(rng.choice([0.0, -old, 1e30, f32::INFINITY, f32::NAN]).unwrap())
        }
        Content::Bytes(name) if name.iter().all(u8::is_ascii_graphic) => {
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
