/* The library for JniMistakes.java. */
#include <jni.h>
#include <string.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_JniMistakes_##name(JNIEnv *env, jclass self, ##__VA_ARGS__)
#define CLASS(name) JNI(FindClass, name)
#define OWN(name) CLASS("JniMistakes$" name)
/* Each shows the expression, then what it threw or else its value. */
#define OBJECT(expression) show(env, #expression, expression)
#define NUMBER(expression) show_number(env, #expression, expression)
#define EFFECT(expression) (expression, show(env, #expression, NULL))

static void show(JNIEnv *env, const char *label, jobject value) {
    jthrowable thrown = JNI(ExceptionOccurred);
    JNI(ExceptionClear);
    jclass host = CLASS("JniMistakes");
    jmethodID method = JNI(GetStaticMethodID, host, "show", "(Ljava/lang/String;Ljava/lang/Object;Ljava/lang/Throwable;)V");
    JNI(CallStaticVoidMethod, host, method, JNI(NewStringUTF, label), value, thrown);
}

static void show_number(JNIEnv *env, const char *label, jlong value) {
    char text[30];
    snprintf(text, sizeof text, "%lld", (long long)value);
    show(env, label, JNI(ExceptionCheck) ? NULL : JNI(NewStringUTF, text));
}

NATIVE(void, members, jobject derived, jobject square, jobject polite) {
    jclass type = OWN("Derived"), shape = OWN("Shape");
    NUMBER(JNI(GetIntField, derived, JNI(GetFieldID, type, "hidden", "I")));
    NUMBER(JNI(GetIntField, derived, JNI(GetFieldID, type, "covered", "I")));
    NUMBER(JNI(GetStaticIntField, type, JNI(GetStaticFieldID, type, "hidden", "I")));
    NUMBER(JNI(GetStaticIntField, type, JNI(GetStaticFieldID, type, "covered", "I")));
    EFFECT(JNI(GetFieldID, type, "hidden", "J"));
    EFFECT(JNI(GetFieldID, type, "noSuchFieldAnywhere", "I"));
    EFFECT(JNI(GetStaticFieldID, type, "hidden", "J"));
    EFFECT(JNI(GetFieldID, CLASS("[I"), "length", "I"));
    EFFECT(JNI(GetMethodID, shape, "noSuchMethodAnywhere", "()V"));
    EFFECT(JNI(GetMethodID, shape, "sides", "()J"));
    EFFECT(JNI(GetStaticMethodID, shape, "sides", "()I"));
    EFFECT(JNI(GetStaticMethodID, OWN("Polite"), "count", "()I"));
    EFFECT(JNI(GetMethodID, shape, "<init>", "(I)V"));
    NUMBER(JNI(GetMethodID, shape, NULL, "()V") == JNI(GetMethodID, shape, "<init>", "()V"));
    NUMBER(JNI(GetMethodID, CLASS("[I"), "hashCode", "()I") != NULL);
    NUMBER(JNI(GetMethodID, OWN("Greeter"), "toString", "()Ljava/lang/String;") != NULL);

    jmethodID sides = JNI(GetMethodID, shape, "sides", "()I");
    jmethodID greet = JNI(GetMethodID, OWN("Polite"), "greet", "()Ljava/lang/String;");
    NUMBER(JNI(CallIntMethod, square, sides));
    NUMBER(JNI(CallIntMethod, NULL, sides));
    NUMBER((JNI(CallNonvirtualIntMethod, square, shape, sides), JNI(ExceptionCheck) && (JNI(ExceptionClear), 1)));
    OBJECT(JNI(CallNonvirtualObjectMethod, polite, OWN("Polite"), greet));

    jmethodID same = JNI(GetStaticMethodID, self, "same", "(Z)Ljava/lang/String;");
    jfieldID flag = JNI(GetStaticFieldID, self, "flag", "Z");
    OBJECT(JNI(CallStaticObjectMethod, self, same, 2));
    OBJECT(JNI(CallStaticObjectMethod, self, same, 256));
    OBJECT(JNI(CallStaticObjectMethodA, self, same, &(jvalue){.z = 2}));
    NUMBER((JNI(SetStaticBooleanField, self, flag, 2), JNI(GetStaticBooleanField, self, flag)));
    NUMBER((JNI(SetStaticBooleanField, self, flag, 255), JNI(GetStaticBooleanField, self, flag)));

    EFFECT(JNI(RegisterNatives, self, &(JNINativeMethod){"same", "(Z)Ljava/lang/String;", show}, 1));
    EFFECT(JNI(RegisterNatives, self, &(JNINativeMethod){"strings", "([I)V", show}, 1));
    EFFECT(JNI(RegisterNatives, self, &(JNINativeMethod){"noSuchMethodAnywhere", "malformed", show}, 1));
}

NATIVE(void, classes, jobject handle) {
    jclass primitive = JNI(GetStaticObjectField, CLASS("java/lang/Integer"),
                           JNI(GetStaticFieldID, CLASS("java/lang/Integer"), "TYPE", "Ljava/lang/Class;"));
    const char *names[] = {"LJniMistakes;", "Lno/Such;", "java.lang.String", "", "I", "[", "[V", "[Lno/Such;", "L[I;", "L;"};
    for (int i = 0; i < sizeof names / sizeof *names; i++) show(env, names[i], CLASS(names[i]));
    OBJECT(CLASS(NULL));
    OBJECT(JNI(AllocObject, primitive));
    OBJECT(JNI(AllocObject, CLASS("[I")));
    OBJECT(JNI(AllocObject, CLASS("java/lang/Class")));
    OBJECT(JNI(AllocObject, OWN("Greeter")));
    OBJECT(JNI(GetSuperclass, primitive));
    OBJECT(JNI(GetSuperclass, CLASS("[[I")));
    OBJECT(JNI(GetModule, primitive));
    OBJECT(JNI(GetModule, CLASS("[Ljava/sql/Date;")));
    OBJECT(JNI(GetModule, NULL));
    OBJECT(JNI(GetModule, handle));
    NUMBER(JNI(IsAssignableFrom, primitive, primitive));
    NUMBER(JNI(IsAssignableFrom, primitive, CLASS("java/lang/Object")));
    NUMBER(JNI(IsAssignableFrom, OWN("Greeter"), CLASS("java/lang/Object")));
    NUMBER(JNI(IsInstanceOf, handle, primitive));
    EFFECT(JNI(ThrowNew, OWN("Wordless"), "words"));
    EFFECT(JNI(ThrowNew, OWN("Wordless"), NULL));
    jmethodID invoke = JNI(GetMethodID, CLASS("java/lang/invoke/MethodHandle"), "invoke", "([Ljava/lang/Object;)Ljava/lang/Object;");
    OBJECT(JNI(CallObjectMethod, handle, invoke, NULL));
    NUMBER(JNI(MonitorEnter, NULL));
    NUMBER(JNI(MonitorExit, handle));
    OBJECT(JNI(NewDirectByteBuffer, names, -1));
    OBJECT(JNI(NewDirectByteBuffer, names, 1LL << 31));
    NUMBER(JNI(GetDirectBufferCapacity, NULL));
}

NATIVE(void, arrays, jclass lazy) {
    jintArray numbers = JNI(NewIntArray, 3), empty = JNI(NewIntArray, 0);
    jobjectArray texts = JNI(NewObjectArray, 2, CLASS("java/lang/String"), NULL);
    jobjectArray table = JNI(NewObjectArray, 2, CLASS("[[I"), NULL);
    jint some[4];
    jboolean is_copy = 7;
    OBJECT(JNI(NewObjectArray, 1, lazy, NULL));
    OBJECT(JNI(NewObjectArray, -2, lazy, NULL));
    OBJECT(JNI(GetObjectArrayElement, texts, -1));
    EFFECT(JNI(SetObjectArrayElement, texts, 2, NULL));
    EFFECT(JNI(SetObjectArrayElement, texts, 1, numbers));
    EFFECT(JNI(SetObjectArrayElement, table, 1, texts));
    EFFECT(JNI(GetIntArrayRegion, numbers, 1, -1, some));
    EFFECT(JNI(SetIntArrayRegion, numbers, 1, 3, some));
    jint *nothing = JNI(GetIntArrayElements, empty, &is_copy);
    NUMBER(nothing != NULL && !is_copy);
    EFFECT(JNI(ReleaseIntArrayElements, empty, nothing, 0));

    /* A release writes every element, not only those that C changed. */
    jint *copy = JNI(GetIntArrayElements, numbers, NULL);
    JNI(SetIntArrayRegion, numbers, 0, 1, &(jint){9});
    JNI(ReleaseIntArrayElements, numbers, copy, 0);
    NUMBER((JNI(GetIntArrayRegion, numbers, 0, 1, some), some[0]));
}

NATIVE(void, strings) {
    const char *malformed[] = {
        "caf\xe9 au lait", "\xc3", "a\xe2\x82", "\xe2\x82z", "\xff\xfe", "\xc3\xa9\xe9xy", "a\x80" "bc", "\x80",
        "a\xf0\x9f\x98\x80" "bcd", "\xc0\x80", "\xc1\x81", "\xed\xa0\xbd\xed\xb8\x80",
    };
    for (int i = 0; i < sizeof malformed / sizeof *malformed; i++) show(env, "bytes", JNI(NewStringUTF, malformed[i]));
    jstring text = JNI(NewStringUTF, "text");
    char bytes[4] = "xyz";
    OBJECT(JNI(NewStringUTF, NULL));
    OBJECT(JNI(NewString, NULL, 0));
    OBJECT(JNI(NewString, NULL, -1));
    EFFECT(JNI(GetStringUTFRegion, text, 5, 0, bytes));
    EFFECT(JNI(GetStringRegion, text, 4, 0, NULL));
    NUMBER((JNI(GetStringUTFRegion, text, 4, 0, bytes), strlen(bytes)));
}

NATIVE(void, references) {
    NUMBER(JNI(EnsureLocalCapacity, -1));
    NUMBER(JNI(EnsureLocalCapacity, 1 << 16));
    NUMBER(JNI(EnsureLocalCapacity, 1 << 30));
    NUMBER(JNI(PushLocalFrame, 1 << 30));
    NUMBER(JNI(IsSameObject, JNI(PopLocalFrame, self), self));
    NUMBER(JNI(NewWeakGlobalRef, NULL) == NULL);
    EFFECT((JNI(DeleteLocalRef, NULL), JNI(DeleteGlobalRef, NULL), JNI(DeleteWeakGlobalRef, NULL)));
}

NATIVE(jobject, deleted, jobject value) {
    jobject copy = JNI(NewLocalRef, value);
    JNI(DeleteLocalRef, copy);
    return copy;
}
