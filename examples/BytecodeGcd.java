// A method written directly as bytecode: Euclid's algorithm. The comments show the operand stack
// after each line, top at the right. To see it as Molt does:
//
//     ./dev run --print-bytecode Euclid.gcd examples/BytecodeGcd.java

import static java.lang.constant.ConstantDescs.CD_int;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Method;

public class BytecodeGcd {
    /** {@code static int gcd(int a, int b)}: the arguments are locals 0 and 1. */
    static void gcd(CodeBuilder code) {
        int a = 0, b = 1;
        Label loop = code.newLabel(), done = code.newLabel();
        code.labelBinding(loop)
            .iload(b)           // b
            .ifeq(done)         //              leave when b is 0
            .iload(b)           // b
            .iload(a)           // b a
            .iload(b)           // b a b
            .irem()             // b a%b
            .istore(b)          // b            the stack stands in for a temporary
            .istore(a)          //
            .goto_(loop)        //              a backward branch is a safepoint
            .labelBinding(done)
            .iload(a)           // a
            .ireturn();
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        byte[] classFile = ClassFile.of().build(ClassDesc.of("Euclid"), type -> type.withMethodBody(
                "gcd", MethodTypeDesc.of(CD_int, CD_int, CD_int), ClassFile.ACC_STATIC, BytecodeGcd::gcd));
        Class<?> euclid = MethodHandles.lookup().defineClass(classFile);
        Method gcd = euclid.getDeclaredMethod("gcd", int.class, int.class);
        System.out.println("gcd(1071, 462) = " + gcd.invoke(null, 1071, 462));
    }
}
