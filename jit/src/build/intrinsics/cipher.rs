//! AES in its bulk modes, GHASH and ChaCha20. The crates choose the processor's own instructions at run time.

use aes::cipher::{
    Array, BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit,
    StreamCipher, StreamCipherSeek,
};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use molt_vm::Obj;
use molt_vm::runtime::known::KnownField;

use super::leaf::{MAX_ELEMENTS, in_slices, leaf, part};
use crate::mir::Leaf;

const BLOCK: usize = 16;
/// How much of ChaCha20's key stream is made at once. The library makes that much for the shortest message too.
const KEY_STREAM: usize = 512;

const AES: &str = "com/sun/crypto/provider/AESCrypt";
const CBC: &str = "com/sun/crypto/provider/CipherBlockChaining";
const CTR: &str = "com/sun/crypto/provider/CounterMode";

static CIPHER: KnownField = KnownField::new("com/sun/crypto/provider/FeedbackCipher", "embeddedCipher");
static KEY: KnownField = KnownField::new(AES, "lastKey");
static CHAINED: KnownField = KnownField::new(CBC, "r");
static COUNTER: KnownField = KnownField::new(CTR, "counter");
static USED_OF_BLOCK: KnownField<i32> = KnownField::new(CTR, "used");

pub fn find(class: &str, name: &str, _: &str) -> Option<&'static Leaf> {
    Some(match (class, name) {
        (CTR, "implCrypt") => &CTR_CRYPT,
        (CBC, "implEncrypt") => &CBC_ENCRYPT,
        (CBC, "implDecrypt") => &CBC_DECRYPT,
        ("com/sun/crypto/provider/ElectronicCodeBook", "implECBEncrypt") => &ECB_ENCRYPT,
        ("com/sun/crypto/provider/ElectronicCodeBook", "implECBDecrypt") => &ECB_DECRYPT,
        ("com/sun/crypto/provider/GHASH", "processBlocks") => &GHASH,
        ("com/sun/crypto/provider/ChaCha20Cipher", "implChaCha20Block") => &CHACHA20,
        _ => return None,
    })
}

/// The key of a mode's cipher, if that is AES.
fn key_of(mode: Obj<'_>) -> Option<&[u8]> {
    Some(mode.get_ref(&CIPHER).filter(|cipher| &*cipher.class().name == AES)?.get_ref(&KEY)?.elements())
}

fn block_in<'t>(mode: Obj<'t>, field: &'static KnownField) -> Option<&'t mut [u8; BLOCK]> {
    part(mode.get_ref(field)?, 0, BLOCK)?.try_into().ok()
}

/// Evaluates `$body` with `$key` as the mode's key, and `$Aes` as whichever of the three types fits it.
macro_rules! with_aes {
    ($mode:ident, [$($sized:ident),*], |$Aes:ident, $key:ident| $body:expr) => {{
        let key = key_of($mode)?;
        $(if let Ok($key) = key.try_into() {
            type $Aes = aes::$sized;
            $body
        } else)* { None }
    }};
}

/// Moves whole blocks from the input to the output, which may overlap, and has `work` change them there.
fn transform(
    (input, from, length): (Obj<'_>, usize, usize),
    (output, to): (Obj<'_>, usize),
    mut work: impl FnMut(&mut [aes::Block]),
) -> Option<i32> {
    part::<u8>(input, from, length).filter(|_| length.is_multiple_of(BLOCK))?;
    if input == output {
        // This cannot be given up half done.
        part::<u8>(output, to, length).filter(|_| length <= MAX_ELEMENTS)?;
        let array = part::<u8>(output, 0, output.length())?;
        array.copy_within(from..from + length, to);
        work(Array::slice_as_chunks_mut(&mut array[to..to + length]).0);
        return Some(length as i32);
    }
    let (source, target) = (part::<u8>(input, from, length)?, part::<u8>(output, to, length)?);
    in_slices(input.thread(), length, |slice| {
        target[slice.clone()].copy_from_slice(&source[slice.clone()]);
        work(Array::slice_as_chunks_mut(&mut target[slice]).0);
    })?;
    Some(length as i32)
}

leaf!(
    /// What begins or ends within a block is left to the library.
    CTR_CRYPT, Writes, |mode: ref, input: ref, from: index, length: index, output: ref, to: index| {
    let counter = block_in(mode, &COUNTER).filter(|_| mode.get(&USED_OF_BLOCK) == BLOCK as i32)?;
    let done = with_aes!(mode, [Aes128Enc, Aes192Enc, Aes256Enc], |Aes, key| {
        let mut stream = ctr::Ctr128BE::<Aes>::new(key, &(*counter).into());
        transform((input, from, length), (output, to), |blocks| stream.apply_keystream(Array::slice_as_flattened_mut(blocks)))
    })?;
    *counter = u128::from_be_bytes(*counter).wrapping_add((length / BLOCK) as u128).to_be_bytes();
    Some(done)
});

leaf!(CBC_ENCRYPT, Writes, |mode: ref, input: ref, from: index, length: index, output: ref, to: index| {
    let chained = block_in(mode, &CHAINED)?;
    let done = with_aes!(mode, [Aes128Enc, Aes192Enc, Aes256Enc], |Aes, key| {
        let mut chain = cbc::Encryptor::<Aes>::new(key, &(*chained).into());
        transform((input, from, length), (output, to), |blocks| chain.encrypt_blocks(blocks))
    })?;
    *chained = part(output, to, length)?.last_chunk().copied().unwrap_or(*chained);
    Some(done)
});

leaf!(CBC_DECRYPT, Writes, |mode: ref, input: ref, from: index, length: index, output: ref, to: index| {
    let chained = block_in(mode, &CHAINED)?;
    let last = part(input, from, length)?.last_chunk().copied().unwrap_or(*chained);
    let done = with_aes!(mode, [Aes128Dec, Aes192Dec, Aes256Dec], |Aes, key| {
        let mut chain = cbc::Decryptor::<Aes>::new(key, &(*chained).into());
        transform((input, from, length), (output, to), |blocks| chain.decrypt_blocks(blocks))
    })?;
    *chained = last;
    Some(done)
});

leaf!(ECB_ENCRYPT, Writes, |mode: ref, input: ref, from: index, length: index, output: ref, to: index| {
    with_aes!(mode, [Aes128Enc, Aes192Enc, Aes256Enc], |Aes, key| {
        let cipher = Aes::new(key);
        transform((input, from, length), (output, to), |blocks| cipher.encrypt_blocks(blocks))
    })
});

leaf!(ECB_DECRYPT, Writes, |mode: ref, input: ref, from: index, length: index, output: ref, to: index| {
    with_aes!(mode, [Aes128Dec, Aes192Dec, Aes256Dec], |Aes, key| {
        let cipher = Aes::new(key);
        transform((input, from, length), (output, to), |blocks| cipher.decrypt_blocks(blocks))
    })
});

leaf!(
    /// The crate starts from zero, so the state so far goes into the first block, where the hash itself would put it.
    GHASH, Writes, |t; input: ref, from: index, blocks: index, state: ref, key: ref| {
    let join = |halves: &[u64]| u128::from(halves[0]) << 64 | u128::from(halves[1]);
    let (first, rest) = part::<u8>(input, from, blocks * BLOCK)?.split_first_chunk()?;
    let (mut hash, state) = (GHash::new(&join(part(key, 0, 2)?).to_be_bytes().into()), part::<u64>(state, 0, 2)?);
    hash.update(&[(u128::from_be_bytes(*first) ^ join(state)).to_be_bytes().into()]);
    in_slices(t, rest.len(), |slice| hash.update(Array::slice_as_chunks(&rest[slice]).0))?;
    let sum = u128::from_be_bytes(hash.finalize().into());
    state.copy_from_slice(&[(sum >> 64) as u64, sum as u64]);
    Some(0)
});

leaf!(
    /// The state is four constants, the key, a counter of blocks and the nonce, in little-endian words.
    CHACHA20, Writes, |state: ref, result: ref| {
    let (key, counter, nonce) = (part::<u8>(state, 16, 32)?, part::<u32>(state, 12, 1)?[0], part::<u8>(state, 52, 12)?);
    let (mut cipher, result) = (chacha20::ChaCha20::new_from_slices(key, nonce).ok()?, part::<u8>(result, 0, KEY_STREAM)?);
    cipher.try_seek(64 * u64::from(counter)).ok()?;
    cipher.try_write_keystream(result).ok().map(|()| KEY_STREAM as i32)
});
