// Calls only the Java library, so that one jar runs on Scala 2.12 and 2.13.
object App {
  def main(args: Array[String]): Unit =
    System.out.println("Scala got " + String.join("|", java.util.Arrays.asList(args: _*)))
}
