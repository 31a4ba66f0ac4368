// flags: -Xbatch -XX:CompileThreshold=50

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.Random;
import java.util.zip.Adler32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.ChaCha20ParameterSpec;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * The Rust that stands in for digests, ciphers and string code, at every short length and alignment, and on long
 * inputs while another thread keeps asking for safepoints. The expected output is that of the library's Java.
 */
public class Kernels {
    interface Kernel {
        Object run(int offset, int length) throws Exception;
    }

    static final int[] LONG = {16_383, 16_384, 16_385, 32_770, 49_152, 131_072, 131_088, 300_000};
    static final byte[] DATA = new byte[400_000];
    static volatile boolean interrupts;

    static void check(String name, Kernel kernel) throws Exception {
        long sum = 0;
        for (int length = 0; length < 300 + 3 * LONG.length; length++) {
            interrupts = length >= 300 + LONG.length;
            for (int offset = 0; offset < (length < 300 ? 8 : 1); offset++) {
                int size = length < 300 ? length : LONG[length % LONG.length];
                sum = 31 * sum + Arrays.deepHashCode(new Object[] {kernel.run(offset + length % 2 * 8, size)});
            }
        }
        System.out.println(name + " " + Long.toHexString(sum));
    }

    static byte[] bytes(int offset, int length) {
        return Arrays.copyOfRange(DATA, offset, offset + length);
    }

    static void checksum(String name, Checksum sum) throws Exception {
        ByteBuffer direct = ByteBuffer.allocateDirect(DATA.length).put(DATA);
        check(name, (offset, length) -> {
            sum.update(DATA, offset, length);
            sum.update(offset);
            sum.update(direct.slice(offset, length));
            return sum.getValue();
        });
    }

    static void cipher(String transformation, int keyLength) throws Exception {
        Cipher cipher = Cipher.getInstance(transformation);
        String algorithm = transformation.split("[/-]")[0];
        int[] uses = {0};
        check(transformation + " " + keyLength, (offset, length) -> {
            var key = new SecretKeySpec(bytes(uses[0]++, keyLength), algorithm);
            byte[] nearlyWrapped = new byte[16];
            Arrays.fill(nearlyWrapped, offset / 2, 16, (byte) -1);
            var parameters = switch (transformation) {
                case "AES/ECB/PKCS5Padding" -> null;
                case "AES/GCM/NoPadding" -> new GCMParameterSpec(128, bytes(offset, 12 + offset % 2));
                case "ChaCha20" -> new ChaCha20ParameterSpec(bytes(offset, 12), offset == 3 ? -5 : offset);
                case "ChaCha20-Poly1305" -> new IvParameterSpec(bytes(offset, 12));
                default -> new IvParameterSpec(Arrays.copyOf(nearlyWrapped, cipher.getBlockSize()));
            };
            cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
            // The first part ends on a block's edge or within a block, and the output starts anywhere.
            byte[] sealed = new byte[length + 48];
            int cut = Math.min(length, 8 * offset), end = offset + cipher.update(DATA, offset, cut, sealed, offset);
            end += cipher.doFinal(DATA, offset + cut, length - cut, sealed, end);
            Cipher opener = Cipher.getInstance(transformation);
            opener.init(Cipher.DECRYPT_MODE, key, parameters);
            byte[] opened = sealed.clone();
            int count = opener.doFinal(offset % 2 == 0 ? opened : sealed, offset, end - offset, opened, offset % 3);
            if (!Arrays.equals(opened, offset % 3, offset % 3 + count, DATA, offset, offset + length)) {
                throw new AssertionError(transformation + " " + offset + " " + length);
            }
            return sealed;
        });
    }

    static void base64(String name, Base64.Encoder encoder, Base64.Decoder decoder) throws Exception {
        check(name, (offset, length) -> {
            byte[] text = encoder.encode(bytes(offset, length)), roomy = new byte[length + 40];
            Object[] results = {text.clone(), decoder.decode(text, roomy), roomy, null};
            if (length > 0) text[(length * 7 + offset) % text.length] = DATA[length + offset];
            try {
                results[3] = decoder.decode(text);
            } catch (IllegalArgumentException e) {
                results[3] = e.getMessage();
            }
            return results;
        });
    }

    /** With these letters, a char's bytes often match across the edge between two chars. */
    static void strings(String name, String letters) throws Exception {
        var builder = new StringBuilder();
        for (byte b : DATA) builder.append(letters.charAt(Math.floorMod(b, letters.length())));
        String all = builder.toString();
        check(name, (offset, length) -> {
            String text = all.substring(offset, offset + length), tail = text.substring(Math.max(0, length - 1 - 3 * offset));
            String ended = text + "!?", changed = text.substring(0, length - tail.length()) + "z" + tail;
            return new Object[] {
                text.indexOf(tail), text.indexOf(tail, offset), ended.indexOf('!', offset), ended.indexOf("!?"),
                ended.indexOf("?!"), ended.indexOf('#'), ended.indexOf("aa", offset), text.compareTo(changed),
                ended.compareTo(text), text.equals(all.substring(offset, offset + length)), ended.equals(text + "!!"),
                ended.hashCode(), ended.toCharArray(), new String(ended.toCharArray()), (text + '\u0100').length(),
                ended.getBytes(StandardCharsets.UTF_8), ended.getBytes(StandardCharsets.ISO_8859_1),
            };
        });
    }

    public static void main(String[] args) throws Exception {
        new Random(1).nextBytes(DATA);
        Thread main = Thread.currentThread();
        Thread.ofPlatform().daemon().start(() -> {
            while (true) {
                if (interrupts) main.getStackTrace();
                java.util.concurrent.locks.LockSupport.parkNanos(interrupts ? 20_000 : 1_000_000);
            }
        });
        for (String name : new String[] {"MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512"}) {
            MessageDigest digest = MessageDigest.getInstance(name);
            check(name, (offset, length) -> {
                digest.update(DATA, length % 5, offset);
                digest.update(DATA, offset, length);
                return digest.digest();
            });
        }
        checksum("CRC32C", new CRC32C());
        checksum("Adler32", new Adler32());
        for (String mode : new String[] {"CTR/NoPadding", "CBC/PKCS5Padding", "ECB/PKCS5Padding", "GCM/NoPadding"}) {
            for (int keyLength = 16; keyLength <= 32; keyLength += 8) cipher("AES/" + mode, keyLength);
        }
        cipher("DES/CBC/PKCS5Padding", 8);
        cipher("ChaCha20", 32);
        cipher("ChaCha20-Poly1305", 32);
        base64("Base64", Base64.getEncoder(), Base64.getDecoder());
        base64("Base64 URL", Base64.getUrlEncoder(), Base64.getUrlDecoder());
        base64("Base64 MIME", Base64.getMimeEncoder(), Base64.getMimeDecoder());
        strings("ASCII", "ab");
        strings("Latin-1", "ab\u00e9");
        strings("UTF-16", "a\u6100\u6161");
        check("mismatch", (offset, length) -> {
            byte[] other = bytes(offset, length + 1);
            other[Math.max(0, length - offset)] ^= 1;
            long[] first = new long[length / 8], second = first.clone();
            ByteBuffer.wrap(DATA, offset, length).asLongBuffer().get(first);
            ByteBuffer.wrap(other).asLongBuffer().get(second);
            return new int[] {
                Arrays.mismatch(DATA, offset, offset + length, other, 0, length), Arrays.mismatch(first, second),
                ByteBuffer.allocateDirect(length).put(0, other, 0, length).mismatch(ByteBuffer.wrap(DATA, offset, length)),
            };
        });
    }
}
